//! The HTTP interface.

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;

/// Answers only while the broker runs: any fault that it cannot get over ends the process.
pub async fn serve(listener: TcpListener) -> std::io::Result<()> {
    axum::serve(listener, Router::new().route("/healthz", get(async || "ok\n"))).await
}
