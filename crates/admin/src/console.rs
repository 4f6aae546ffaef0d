//! The console's files.

use std::sync::Arc;

use axum::Router;

use crate::Admin;

pub(crate) fn router() -> Router<Arc<Admin>> {
    Router::new()
}
