//! A queue browser: the engine's listing, a page at a time, as far as the client has room.

use std::collections::VecDeque;
use std::sync::Arc;

use plaitmq_broker::Turn;
use plaitmq_engine::{Page, QueueId, Spot, Standing};
use plaitmq_message::{Readers, Selector};

use crate::codec::{EndpointId, Writer};
use crate::consumers::Source;
use crate::dispatch::Dispatch;

const PAGE_MESSAGES: usize = 512;

pub(crate) struct Browser {
    /// Those yet to be browsed, and how far the first has been.
    queues: VecDeque<(QueueId, Source)>,
    from: Spot,
    selector: Option<Arc<Selector>>,
    /// How many more the client can take.
    pub credit: u32,
    now_ms: u64,
}

impl Browser {
    pub fn new(queues: Vec<(QueueId, Source)>, selector: Option<Arc<Selector>>, credit: u32) -> Self {
        Self { queues: queues.into(), from: Spot::FIRST, selector, credit, now_ms: 0 }
    }

    /// Asks for the next page, to come back under `token`. Says whether the browse has ended.
    pub fn advance(&mut self, turn: &mut Turn<'_>, token: u64) -> bool {
        let Some((queue, _)) = self.queues.front() else { return true };
        if self.credit > 0 && turn.engine.has_room(turn.client) {
            let limit =
                if self.selector.is_some() { PAGE_MESSAGES } else { PAGE_MESSAGES.min(self.credit as usize) };
            let mut page = turn.engine.browse(*queue, self.from, limit);
            page.retain(|listed, _| !matches!(listed.standing, Standing::Delayed { .. }));
            self.now_ms = turn.engine.now().wall_ms;
            turn.engine.show(turn.client, token, page);
        }
        false
    }

    pub fn dispatch(
        &mut self,
        page: &Page,
        consumer: EndpointId<'_>,
        sequence: &mut i64,
        readers: &Readers,
        writer: &mut Writer<'_>,
    ) {
        let (_, source) = self.queues.front().expect("a page is of the first queue");
        for (listed, stored) in page.messages() {
            if self.credit == 0 {
                return self.from = listed.spot;
            }
            if self
                .selector
                .as_ref()
                .is_none_or(|selector| readers.selects(selector, &stored.message, listed.failures))
            {
                *sequence += 1;
                let dispatch = Dispatch {
                    consumer,
                    queue: source.destination(),
                    sequence: *sequence,
                    redeliveries: listed.failures,
                    is_policed: false,
                    starts_group: false,
                    expires_ms: listed.expires_ms,
                    now_ms: self.now_ms,
                };
                self.credit -= u32::from(dispatch.write(&stored, readers, writer).is_ok());
            }
        }
        self.from = page.next.unwrap_or_else(|| {
            self.queues.pop_front();
            Spot::FIRST
        });
    }
}
