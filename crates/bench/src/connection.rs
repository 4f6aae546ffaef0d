//! One AMQP connection with one open channel, over a non-blocking socket.
//!
//! Set-up and closing wait for their replies. The load itself uses `fill` and `flush`, which never
//! wait.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use amq_protocol::auth::Credentials;
use amq_protocol::frame::{AMQPFrame, ProtocolVersion};
use amq_protocol::protocol::connection::{self, AMQPMethod as Method};
use amq_protocol::protocol::constants::FRAME_MIN_SIZE;
use amq_protocol::protocol::{AMQPClass, channel};
use amq_protocol::types::{AMQPValue, FieldTable};
use amq_protocol::uri::{AMQPUri, SASLMechanism};
use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::frames::{self, CHANNEL, FRAME_BYTES_MAX, Frame};

/// Holds the largest frame behind a partial one, and still fits a core's cache.
const INPUT_BYTES: usize = 2 * FRAME_BYTES_MAX;

/// Bytes read from the socket and not yet parsed.
pub struct Input {
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Input {
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Drops all but the last `remaining_bytes`.
    pub fn keep_last(&mut self, remaining_bytes: usize) {
        self.start = self.end - remaining_bytes;
    }
}

pub struct Connection {
    socket: TcpStream,
    timeout: Duration,
    pub input: Input,
    /// Frames to send; empty once all are written.
    pub output: Vec<u8>,
    written_bytes: usize,
    pub frame_bytes_max: usize,
}

impl Connection {
    pub fn open(url: &AMQPUri, timeout: Duration) -> Result<Self> {
        let address = format!("{}:{}", url.authority.host, url.authority.port);
        let socket = connect(&address, timeout).with_context(|| format!("cannot connect to {address}"))?;
        let mut connection = Self {
            socket,
            timeout,
            input: Input { buffer: vec![0; INPUT_BYTES].into(), start: 0, end: 0 },
            output: Vec::new(),
            written_bytes: 0,
            frame_bytes_max: FRAME_BYTES_MAX,
        };
        connection.handshake(url).with_context(|| format!("cannot log in to {address}"))?;
        Ok(connection)
    }

    fn handshake(&mut self, url: &AMQPUri) -> Result<()> {
        frames::put(&mut self.output, &AMQPFrame::ProtocolHeader(ProtocolVersion::amqp_0_9_1()));
        self.reply()?;
        let reply = self.call(AMQPClass::Connection(Method::StartOk(start_ok(url))))?;
        let AMQPClass::Connection(Method::Tune(tune)) = reply else {
            bail!("expected connection.tune, got {reply:?}");
        };
        if tune.frame_max != 0 {
            self.frame_bytes_max = tune.frame_max.clamp(FRAME_MIN_SIZE, FRAME_BYTES_MAX as u32) as usize;
        }
        self.send(AMQPClass::Connection(Method::TuneOk(connection::TuneOk {
            channel_max: CHANNEL,
            frame_max: self.frame_bytes_max as u32,
            // Off: the run's own timeout notices a dead broker.
            heartbeat: 0,
        })));
        self.call(AMQPClass::Connection(Method::Open(connection::Open {
            virtual_host: url.vhost.as_str().into(),
        })))?;
        self.call(AMQPClass::Channel(channel::AMQPMethod::Open(channel::Open {})))?;
        Ok(())
    }

    /// Closes the channel first, so that the broker acts on the last acknowledgements.
    /// Returns how many deliveries arrived meanwhile.
    pub fn close(mut self) -> Result<u64> {
        self.send(AMQPClass::Channel(channel::AMQPMethod::Close(channel::Close {
            reply_code: 200,
            reply_text: "OK".into(),
            ..Default::default()
        })));
        let mut deliveries = 0;
        while !matches!(
            self.next_method(&mut deliveries)?,
            AMQPClass::Channel(channel::AMQPMethod::CloseOk(_))
        ) {}
        self.call(AMQPClass::Connection(Method::Close(connection::Close {
            reply_code: 200,
            reply_text: "OK".into(),
            ..Default::default()
        })))?;
        Ok(deliveries)
    }

    /// Ends the socket with a reset. Otherwise each keeps its port for a minute, and the search
    /// for a free one becomes the limit.
    pub fn free_port_on_close(&self) -> Result<()> {
        Ok(rustix::net::sockopt::set_socket_linger(&self.socket, Some(Duration::ZERO))?)
    }

    /// Queues a method for the next flush.
    pub fn send(&mut self, method: AMQPClass) {
        frames::put_method(&mut self.output, method);
    }

    /// Sends a method and waits for the reply.
    pub fn call(&mut self, method: AMQPClass) -> Result<AMQPClass> {
        self.send(method);
        self.reply()
    }

    fn reply(&mut self) -> Result<AMQPClass> {
        loop {
            match self.next_method(&mut 0)? {
                AMQPClass::Connection(Method::Blocked(_) | Method::Unblocked(_)) => {}
                reply => return Ok(reply),
            }
        }
    }

    fn next_method(&mut self, skipped_deliveries: &mut u64) -> Result<AMQPClass> {
        let deadline = Instant::now() + self.timeout;
        loop {
            let mut unread = self.input.unread();
            let mut method = None;
            while method.is_none()
                && let Some(frame) = frames::take(&mut unread)?
            {
                match frame {
                    Frame::Method(payload) => method = Some(frames::decode_method(payload)?),
                    Frame::Deliver { .. } => *skipped_deliveries += 1,
                    _ => {}
                }
            }
            self.input.keep_last(unread.len());
            if let Some(method) = method {
                return Ok(method);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            ensure!(!left.is_zero(), "the broker did not answer within {:?}", self.timeout);
            self.flush()?;
            wait([&*self].into_iter(), left, &mut Vec::new())?;
            self.fill()?;
        }
    }

    /// Reads what has arrived.
    pub fn fill(&mut self) -> Result<()> {
        let input = &mut self.input;
        input.buffer.copy_within(input.start..input.end, 0);
        input.end -= input.start;
        input.start = 0;
        match self.socket.read(&mut input.buffer[input.end..]) {
            Ok(0) => bail!("the broker dropped the connection"),
            Ok(bytes) => input.end += bytes,
            Err(error) if is_transient(&error) => {}
            Err(error) => return Err(error).context("the connection to the broker failed"),
        }
        Ok(())
    }

    /// Writes as much output as the socket takes.
    pub fn flush(&mut self) -> Result<()> {
        if self.output.is_empty() {
            return Ok(());
        }
        match self.socket.write(&self.output[self.written_bytes..]) {
            Ok(bytes) => self.written_bytes += bytes,
            Err(error) if is_transient(&error) => {}
            Err(error) => {
                self.find_close_reason()?;
                return Err(error).context("the connection to the broker failed");
            }
        }
        if self.written_bytes == self.output.len() {
            self.output.clear();
            self.written_bytes = 0;
        }
        Ok(())
    }

    /// A broker that hangs up on a busy producer has usually said why, in input not yet read.
    fn find_close_reason(&mut self) -> Result<()> {
        self.fill()?;
        let mut unread = self.input.unread();
        while let Some(frame) = frames::take(&mut unread)? {
            if let Frame::Method(payload) = frame {
                frames::decode_method(payload)?;
            }
        }
        Ok(())
    }
}

/// Waits until a connection has input or room for its output, and notes in `readable` which have
/// input. This is `poll` because its timeout is in nanoseconds; `epoll` and tokio round to 1 ms.
pub fn wait<'a>(
    connections: impl Iterator<Item = &'a Connection>,
    timeout: Duration,
    readable: &mut Vec<bool>,
) -> Result<()> {
    let interest = |connection: &'a Connection| {
        let mut flags = PollFlags::IN;
        flags.set(PollFlags::OUT, !connection.output.is_empty());
        PollFd::new(&connection.socket, flags)
    };
    let mut sockets: Vec<_> = connections.map(interest).collect();
    match rustix::event::poll(&mut sockets, Some(&Timespec::try_from(timeout)?)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error).context("cannot wait for the sockets"),
    }
    readable.clear();
    readable.extend(sockets.iter().map(|socket| !(socket.revents() - PollFlags::OUT).is_empty()));
    Ok(())
}

fn connect(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = outcome?;
    // BBR's pacing would make this end of loopback the limit.
    #[cfg(target_os = "linux")]
    if socket.peer_addr()?.ip().is_loopback() {
        let _ = rustix::net::sockopt::set_tcp_congestion(&socket, "reno");
    }
    socket.set_nodelay(true)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn start_ok(url: &AMQPUri) -> connection::StartOk {
    let mut capabilities = FieldTable::default();
    for name in ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"] {
        capabilities.insert(name.into(), AMQPValue::Boolean(true));
    }
    let mut client_properties = FieldTable::default();
    client_properties.insert("product".into(), AMQPValue::LongString("plaitmq bench".into()));
    client_properties.insert("capabilities".into(), AMQPValue::FieldTable(capabilities));
    let user = &url.authority.userinfo;
    let credentials = Credentials::new(user.username.as_str().into(), user.password.as_str().into());
    connection::StartOk {
        client_properties,
        mechanism: SASLMechanism::Plain.name().into(),
        response: credentials.sasl_auth_string(SASLMechanism::Plain),
        locale: "en_US".into(),
    }
}
