//! The HTTP interface: the JSON API, the metrics and the console.
//!
//! An operation takes short turns on the engine, and reads and decodes messages between them, so
//! that looking stalls nobody. [`model`] has the API's types, which the command line shares.

mod api;
mod body;
mod console;
mod describe;
mod destinations;
mod error;
mod explain;
mod groups;
mod guard;
mod history;
mod inbox;
mod jobs;
mod message;
mod metrics;
pub mod model;
mod operator;
mod portable;
mod publish;
mod scan;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::routing::get;
use axum::{Json, middleware};
use plaitmq_broker::{Access, Handle};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// The threads that these run on also read old messages for consumers.
const OPERATIONS_MAX: usize = 4;

/// What all requests share.
struct Admin {
    broker: Handle,
    access: Arc<Access>,
    /// Each listener's name and address.
    listeners: Vec<(String, SocketAddr)>,
    operations: Arc<Semaphore>,
    jobs: jobs::Jobs,
    history: history::History,
}

/// Answers only while the broker runs: any fault that it cannot get over ends the process.
pub async fn serve(
    listener: TcpListener,
    broker: Handle,
    access: Arc<Access>,
    listeners: Vec<(String, SocketAddr)>,
) -> std::io::Result<()> {
    let (jobs, history, operations) =
        (Default::default(), Default::default(), Semaphore::new(OPERATIONS_MAX).into());
    let admin = Arc::new(Admin { broker, access, listeners, operations, jobs, history });
    let (api, document) = api::router().split_for_parts();
    let router = api
        .route("/api/v1/openapi.json", get(async move || Json(document)))
        .route("/metrics", get(metrics::scrape))
        .merge(console::router())
        .layer(middleware::from_fn_with_state(admin.clone(), guard::guard))
        .route("/healthz", get(async || "ok\n"))
        .with_state(admin.clone());
    tokio::select! {
        outcome = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()) => outcome,
        never = history::record(admin) => match never {},
    }
}
