//! The page on which people answer capcard's waiting calls, and the webhooks that announce them.

mod notices;

pub use notices::{Webhook, WebhookError};
