//! Dispatches the calls of one turn.

use super::skills::LOAD_SKILL;
use super::{Replies, Turn};
use crate::Session;

impl Session {
    /// Dispatches every call of a turn, one after another, and answers each: a provider rejects
    /// a conversation in which a refused or pending call has no result.
    pub async fn dispatch_all(&self, turn: &Turn) -> Replies {
        let mut replies = Vec::with_capacity(turn.calls.len());
        for call in &turn.calls {
            replies.push(match turn.format.offers_skills && call.name() == Some(LOAD_SKILL) {
                true => self.answer_load_skill(call).await,
                false => call.reply(self.dispatch(call.call()).await),
            });
        }
        replies.into_iter().collect()
    }
}
