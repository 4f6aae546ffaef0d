//! The commands that we send.

use std::net::SocketAddr;

use plaitmq_broker::wire::with_u32_length;

use crate::codec::{Destination, EndpointId, Writer, kind};
use crate::exception::Exception;
use crate::message::JmsMessage;

pub(crate) const KEEP_ALIVE_FRAME: &[u8] = &[0, 0, 0, 6, kind::KEEP_ALIVE_INFO, 0, 0, 0, 0, 0];

impl Writer<'_> {
    /// None of ours waits for an answer, so none needs an id.
    fn command(&mut self, kind: u8, fields: impl FnOnce(&mut Writer<'_>)) {
        let version = self.version;
        with_u32_length(self.buffer, |buffer| {
            fields(Writer { buffer, version }.byte(kind).int(0).bool(false))
        });
    }

    pub fn broker_info(&mut self, broker_id: &str, address: SocketAddr) {
        self.command(kind::BROKER_INFO, |writer| {
            writer
                .bool(true)
                .byte(kind::BROKER_ID)
                .text(broker_id)
                .text(&format!("tcp://{address}"))
                .null()
                .text("plaitmq");
            // Neither slave, master, fault tolerant, duplex nor networked; no upload URL or properties.
            writer.raw(&[0; 5]).long(0).null().null();
        });
    }

    pub fn response(&mut self, command_id: i32) {
        self.command(kind::RESPONSE, |writer| _ = writer.int(command_id));
    }

    pub fn integer_response(&mut self, command_id: i32, value: i32) {
        self.command(kind::INTEGER_RESPONSE, |writer| _ = writer.int(command_id).int(value));
    }

    /// Each structure is encoded already.
    pub fn array_response(&mut self, command_id: i32, structures: &[Vec<u8>]) {
        self.command(kind::DATA_ARRAY_RESPONSE, |writer| {
            let structures = &structures[..structures.len().min(i16::MAX as usize)];
            writer.int(command_id).bool(true).raw(&(structures.len() as i16).to_be_bytes());
            structures.iter().for_each(|structure| _ = writer.bool(true).raw(structure));
        });
    }

    /// What nobody waits for goes to the client's `ExceptionListener`.
    pub fn exception(&mut self, exception: &Exception) {
        let throwable = |writer: &mut Writer<'_>| {
            _ = writer.bool(true).text(exception.class.name()).text(&exception.message)
        };
        match exception.command_id {
            Some(id) => self.command(kind::EXCEPTION_RESPONSE, |writer| throwable(writer.int(id))),
            None => self.command(kind::CONNECTION_ERROR, |writer| {
                throwable(writer);
                writer.null();
            }),
        }
    }

    pub fn producer_ack(&mut self, producer: EndpointId<'_>, bytes: usize) {
        self.command(kind::PRODUCER_ACK, |writer| _ = writer.producer_id(Some(producer)).int(bytes as i32));
    }

    /// Without a message, it ends a pull or a browse.
    pub fn dispatch(
        &mut self,
        consumer: EndpointId<'_>,
        destination: Option<Destination<'_>>,
        message: Option<&JmsMessage<'_>>,
    ) {
        self.command(kind::MESSAGE_DISPATCH, |writer| {
            writer.consumer_id(Some(consumer)).destination(destination).bool(message.is_some());
            if let Some(message) = message {
                message.write(writer.byte(message.kind).int(0).bool(false));
            }
            writer.int(message.map_or(0, |message| message.redelivery_counter));
        });
    }
}
