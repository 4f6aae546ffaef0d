// Runs the check that the first argument names, on the broker at AMQP_URL.

const assert = require("node:assert/strict");
const { Buffer } = require("node:buffer");
const { once } = require("node:events");
const process = require("node:process");
const amqp = require("amqplib");

const { AMQP_URL, NAME } = process.env;
const REPLY_TO = "amq.rabbitmq.reply-to";

async function temporaryQueue(channel, options = {}) {
  return (await channel.assertQueue("", { exclusive: true, ...options })).queue;
}

function firstDelivery(channel, queue) {
  return new Promise((resolve) => channel.consume(queue, resolve, { noAck: true }));
}

const checks = {
  async confirmedWorkArrivesByPriority(channel) {
    const queue = await temporaryQueue(channel, { maxPriority: 99 });
    const priorities = [...Array(100).keys()];
    for (const priority of priorities) {
      channel.sendToQueue(queue, Buffer.alloc(20_000, priority), { priority, persistent: true });
    }
    await channel.waitForConfirms();
    await channel.prefetch(5, true);
    await new Promise((resolve) =>
      channel.consume(queue, (message) => {
        assert.deepEqual(message.content, Buffer.alloc(20_000, priorities.pop()));
        channel.ack(message);
        if (priorities.length === 0) resolve();
      }),
    );
  },

  async headersRouteThroughAnExchangeBinding(channel) {
    const queue = await temporaryQueue(channel);
    await channel.assertExchange(NAME, "headers");
    await channel.bindExchange(NAME, "amq.topic", `${NAME}.#`);
    await channel.bindQueue(queue, NAME, "", { "x-match": "all", size: 300, kind: "pdf" });
    for (const size of [3, 300]) {
      channel.publish("amq.topic", NAME, Buffer.from(`${size}`), { headers: { size, kind: "pdf" } });
    }
    assert.equal(`${(await firstDelivery(channel, queue)).content}`, "300");
  },

  async expiredMessageIsDeadLettered(channel) {
    const dead = await temporaryQueue(channel);
    const options = { deadLetterExchange: "", deadLetterRoutingKey: dead, messageTtl: 60_000 };
    const queue = await temporaryQueue(channel, options);
    channel.sendToQueue(queue, Buffer.alloc(0), { expiration: 10 });
    const [death] = (await firstDelivery(channel, dead)).properties.headers["x-death"];
    assert.deepEqual([death.queue, death.reason, death.count], [queue, "expired", 1]);
    assert.equal(death["original-expiration"], "10");
  },

  async callIsAnsweredByDirectReplyTo(channel) {
    const queue = await temporaryQueue(channel);
    const reply = firstDelivery(channel, REPLY_TO);
    const request = firstDelivery(channel, queue);
    await channel.checkQueue(queue);
    channel.sendToQueue(queue, Buffer.from("ping"), { replyTo: REPLY_TO });
    channel.sendToQueue((await request).properties.replyTo, Buffer.from("pong"));
    assert.equal(`${(await reply).content}`, "pong");
  },

  async refusalsReachTheApplication(channel) {
    const returned = once(channel, "return");
    channel.sendToQueue(NAME, Buffer.alloc(0), { mandatory: true });
    assert.equal((await returned)[0].fields.replyCode, 312);

    const full = await temporaryQueue(channel, { maxLength: 1, overflow: "reject-publish" });
    for (const body of "ab") channel.sendToQueue(full, Buffer.from(body));
    await assert.rejects(channel.waitForConfirms(), /nacked/);

    const failure = once(channel, "error");
    await assert.rejects(channel.checkQueue(NAME));
    assert.equal((await failure)[0].code, 404);
  },
};

async function main() {
  const connection = await amqp.connect(AMQP_URL);
  await checks[process.argv[2]](await connection.createConfirmChannel());
  await connection.close();
  process.stdout.write("passed\n");
}

main();
