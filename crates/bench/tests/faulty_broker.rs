//! Whole runs against a one-queue relay that misbehaves once, in a chosen way.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use amq_protocol::frame::{AMQPFrame, WriteContext, gen_frame, parse_frame};
use amq_protocol::protocol::AMQPClass as Class;
use amq_protocol::protocol::basic::{self, AMQPMethod as Basic};
use amq_protocol::protocol::channel::{self, AMQPMethod as Channel};
use amq_protocol::protocol::confirm::AMQPMethod as Confirm;
use amq_protocol::protocol::connection::{self, AMQPMethod as Connection};
use amq_protocol::protocol::exchange::AMQPMethod as Exchange;
use amq_protocol::protocol::queue::AMQPMethod as Queue;
use amq_protocol::types::AMQPValue;
use clap::Parser;

/// The publish that meets the fault.
const FAULTY_TAG: u64 = 5;

#[derive(Clone, Copy)]
enum Fault {
    None,
    Early,
    Lose,
    Repeat,
    Reorder,
    Nack,
    NeverConfirm,
    BlockBriefly,
    BlockForever,
    Close,
}

struct Relay {
    fault: Fault,
    consumer: OnceLock<TcpStream>,
    queue_deleted: AtomicBool,
    /// Delayed and expiring deliveries, each with its due time.
    scheduled: Mutex<Vec<(Instant, Vec<u8>)>>,
}

impl Relay {
    fn serve(&self, socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        (&*socket).read_exact(&mut [0; 8])?;
        send(socket, Class::Connection(Connection::Start(Default::default())))?;
        let (mut tag, mut held) = (0, Vec::new());
        loop {
            let frame = read_frame(socket)?;
            let Ok((_, AMQPFrame::Method(_, method))) = parse_frame(&frame[..]) else {
                panic!("expected a method");
            };
            if let Class::Basic(Basic::Publish(_)) = method {
                tag += 1;
                let deliver = basic::Deliver { delivery_tag: tag, ..Default::default() };
                let deliver = encode(Class::Basic(Basic::Deliver(deliver)));
                let header = read_frame(socket)?;
                let delay = delay_of(&header);
                let delivery = [deliver, header, read_frame(socket)?].concat();
                match delay {
                    Some(delay) => self.schedule(socket, tag, delivery, delay)?,
                    None => self.relay(socket, tag, delivery, &mut held)?,
                }
            } else if let Some(reply) = self.answer(socket, method)? {
                send(socket, reply)?;
            }
        }
    }

    fn answer(&self, socket: &TcpStream, method: Class) -> io::Result<Option<Class>> {
        Ok(Some(match method {
            Class::Connection(Connection::StartOk(_)) => {
                Class::Connection(Connection::Tune(Default::default()))
            }
            Class::Connection(Connection::Open(_)) => {
                Class::Connection(Connection::OpenOk(Default::default()))
            }
            Class::Connection(Connection::Close(_)) => {
                Class::Connection(Connection::CloseOk(Default::default()))
            }
            Class::Channel(Channel::Open(_)) => Class::Channel(Channel::OpenOk(Default::default())),
            Class::Channel(Channel::Close(_)) => Class::Channel(Channel::CloseOk(Default::default())),
            Class::Confirm(_) => Class::Confirm(Confirm::SelectOk(Default::default())),
            Class::Queue(Queue::Declare(_)) => Class::Queue(Queue::DeclareOk(Default::default())),
            Class::Exchange(_) => Class::Exchange(Exchange::DeclareOk(Default::default())),
            Class::Queue(Queue::Bind(_)) => Class::Queue(Queue::BindOk(Default::default())),
            Class::Basic(Basic::Qos(_)) => Class::Basic(Basic::QosOk(Default::default())),
            Class::Queue(Queue::Delete(_)) => {
                self.queue_deleted.store(true, Ordering::SeqCst);
                Class::Queue(Queue::DeleteOk(Default::default()))
            }
            Class::Basic(Basic::Consume(_)) => {
                send(socket, Class::Basic(Basic::ConsumeOk(Default::default())))?;
                self.consumer.set(socket.try_clone()?).unwrap();
                self.deliver_scheduled(socket)?;
                return Ok(None);
            }
            _ => return Ok(None),
        }))
    }

    fn schedule(&self, producer: &TcpStream, tag: u64, delivery: Vec<u8>, delay: Duration) -> io::Result<()> {
        let (delay, copies) = match (tag == FAULTY_TAG).then_some(self.fault) {
            Some(Fault::Early) => (Duration::ZERO, 1),
            Some(Fault::Lose) => (delay, 0),
            Some(Fault::Repeat) => (delay, 2),
            _ => (delay, 1),
        };
        self.scheduled.lock().unwrap().push((Instant::now() + delay, delivery.repeat(copies)));
        send(producer, Class::Basic(Basic::Ack(basic::Ack { delivery_tag: tag, multiple: false })))
    }

    fn deliver_scheduled(&self, mut consumer: &TcpStream) -> io::Result<()> {
        let mut scheduled = self.scheduled.lock().unwrap();
        scheduled.sort();
        scheduled.drain(..).try_for_each(|(due, delivery)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            consumer.write_all(&delivery)
        })
    }

    fn relay(
        &self,
        producer: &TcpStream,
        tag: u64,
        mut delivery: Vec<u8>,
        held: &mut Vec<u8>,
    ) -> io::Result<()> {
        delivery.append(held);
        match (tag == FAULTY_TAG).then_some(self.fault) {
            None | Some(Fault::None | Fault::Early) => {}
            Some(Fault::Lose) => delivery.clear(),
            Some(Fault::Repeat) => delivery = delivery.repeat(2),
            Some(Fault::Reorder) => held.append(&mut delivery),
            Some(Fault::Nack) => {
                let nack = basic::Nack { delivery_tag: tag, ..Default::default() };
                return send(producer, Class::Basic(Basic::Nack(nack)));
            }
            Some(Fault::NeverConfirm) => return self.consumer.wait().write_all(&delivery),
            Some(fault @ (Fault::BlockBriefly | Fault::BlockForever)) => {
                let blocked = connection::Blocked { reason: "low on memory".into() };
                send(producer, Class::Connection(Connection::Blocked(blocked)))?;
                if let Fault::BlockBriefly = fault {
                    thread::sleep(Duration::from_millis(50));
                    send(producer, Class::Connection(Connection::Unblocked(Default::default())))?;
                } else {
                    return Ok(());
                }
            }
            Some(Fault::Close) => {
                let close =
                    channel::Close { reply_code: 406, reply_text: "too large".into(), ..Default::default() };
                return send(producer, Class::Channel(Channel::Close(close)));
            }
        }
        self.consumer.wait().write_all(&delivery)?;
        let ack = basic::Ack { delivery_tag: tag, multiple: false };
        send(producer, Class::Basic(Basic::Ack(ack)))
    }
}

fn delay_of(header: &[u8]) -> Option<Duration> {
    let Ok((_, AMQPFrame::Header(_, header))) = parse_frame(header) else {
        panic!("expected a header");
    };
    let delay_ms = match header.properties.expiration() {
        Some(expiration) => expiration.as_str().parse().unwrap(),
        None => match header.properties.headers().as_ref()?.inner().get("x-delay")? {
            &AMQPValue::LongLongInt(delay_ms) => delay_ms as u64,
            other => panic!("x-delay is {other:?}"),
        },
    };
    Some(Duration::from_millis(delay_ms))
}

fn read_frame(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 7];
    socket.read_exact(&mut frame)?;
    let payload_bytes = u32::from_be_bytes(frame[3..].try_into().unwrap());
    frame.resize(payload_bytes as usize + 8, 0);
    socket.read_exact(&mut frame[7..])?;
    Ok(frame)
}

fn encode(method: Class) -> Vec<u8> {
    let channel = u16::from(!matches!(method, Class::Connection(_)));
    let frame = AMQPFrame::Method(channel, method);
    gen_frame(&frame)(WriteContext::from(Vec::new())).unwrap().write
}

fn send(mut socket: &TcpStream, method: Class) -> io::Result<()> {
    socket.write_all(&encode(method))
}

fn start(fault: Fault) -> (Arc<Relay>, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let relay = Arc::new(Relay {
        fault,
        consumer: OnceLock::new(),
        queue_deleted: AtomicBool::new(false),
        scheduled: Mutex::default(),
    });
    let shared = Arc::clone(&relay);
    thread::spawn(move || {
        for socket in listener.incoming() {
            let relay = Arc::clone(&shared);
            thread::spawn(move || relay.serve(&socket?));
        }
    });
    (relay, address)
}

/// Returns the run's error message, if it failed.
fn bench(address: SocketAddr, options: &str) -> Option<String> {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: plaitmq_bench::Args,
    }

    let line = format!("bench --url amqp://{address} --size 16 {options}");
    let outcome = plaitmq_bench::run(Command::parse_from(line.split(' ')).args);
    outcome.err().map(|error| format!("{error:#}"))
}

/// Whether or not it fails, the run must have deleted its queue.
fn run_with(fault: Fault) -> Option<String> {
    let (relay, address) = start(fault);
    let error = bench(address, "--auto-ack --unconfirmed 20 --warmup 0 --duration 0.2 --timeout 2");
    assert!(relay.queue_deleted.load(Ordering::SeqCst));
    error
}

/// Publishes in one run and consumes in another.
fn run_scheduled(pattern: &str, fault: Fault) -> Option<String> {
    let (_, address) = start(fault);
    let shared = format!("--pattern {pattern} --queue-name due --timeout 3");
    assert_eq!(bench(address, &format!("{shared} --publish-only 50 --due-after 1.5 --due-spread 0.1")), None);
    bench(address, &format!("{shared} --consume-only 50"))
}

#[track_caller]
fn assert_fails(fault: Fault, expected: &str) {
    let message = run_with(fault).expect("the run passed");
    assert!(message.contains(expected), "{message}");
}

#[test]
fn scheduled_messages_may_overtake_each_other() {
    for pattern in ["delayed", "expiring"] {
        assert_eq!(run_scheduled(pattern, Fault::None), None);
    }
}

#[test]
fn a_scheduled_message_must_come_once_and_not_early() {
    for (fault, expected) in [(Fault::Early, "early"), (Fault::Lose, "loss"), (Fault::Repeat, "duplicate")] {
        let message = run_scheduled("delayed", fault).expect("the run passed");
        assert!(message.starts_with(&format!("{expected}: message 4 of lane 0")), "{message}");
    }
}

#[test]
fn loss_fails_the_run() {
    assert_fails(Fault::Lose, "message 4 of lane 0 was not delivered");
}

#[test]
fn a_duplicate_fails_the_run() {
    assert_fails(Fault::Repeat, "message 4 of lane 0 was delivered twice");
}

#[test]
fn reordering_fails_the_run() {
    assert_fails(Fault::Reorder, "message 4 of lane 0 after message 5");
}

#[test]
fn a_nacked_message_is_not_lost() {
    assert_eq!(run_with(Fault::Nack), None);
}

#[test]
fn a_missing_confirm_times_out() {
    assert_fails(Fault::NeverConfirm, "unconfirmed: 1");
}

#[test]
fn publishing_resumes_after_a_block() {
    assert_eq!(run_with(Fault::BlockBriefly), None);
}

#[test]
fn a_lasting_block_times_out_with_its_reason() {
    assert_fails(Fault::BlockForever, "low on memory");
}

#[test]
fn a_close_shows_the_reply_text() {
    assert_fails(Fault::Close, "406 too large");
}
