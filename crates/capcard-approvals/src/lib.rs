//! The page on which people answer capcard's waiting calls, and the webhooks that announce them.
//!
//! ```no_run
//! use std::net::TcpListener;
//! use std::sync::Arc;
//!
//! use capcard::store::Store;
//! use capcard_approvals::ApprovalsPage;
//!
//! async fn serve(store: Arc<dyn Store>) -> std::io::Result<()> {
//!     ApprovalsPage::new(store).serve(TcpListener::bind("127.0.0.1:8470")?).await
//! }
//! ```

mod address;
mod error;
mod guard;
mod html;
mod notices;
mod page;
mod pages;
mod rate_limit;
mod single_sign_on;
mod site;
mod visit;

pub use error::PageError;
pub use notices::{Webhook, WebhookError};
pub use page::ApprovalsPage;
