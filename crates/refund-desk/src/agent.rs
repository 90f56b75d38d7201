//! The agent loop: the model proposes, the gate decides, and a manager answers what it asks.

use capcard::wire::{Provider, Replies, Turn};
use capcard::{Answer, ApprovalError, Outcome, Session, Ticket};
use serde_json::{Value, json};

use crate::Fallible;
use crate::desk::Desk;
use crate::transcript::{Speaker, Transcript};

/// How often the model may reply to one message of the customer's.
pub(crate) const MAX_STEPS: u16 = 8;

/// Anything that speaks OpenAI's chat format.
pub(crate) trait Model {
    fn complete(&mut self, messages: &[Value], tools: &[Value]) -> Fallible<Turn>;
}

/// One conversation.
pub(crate) struct Agent<'a> {
    pub(crate) desk: &'a Desk,
    pub(crate) session: &'a Session,
    pub(crate) transcript: &'a Transcript,
    pub(crate) max_steps: u16,
    pub(crate) messages: Vec<Value>,
}

impl Agent<'_> {
    pub(crate) async fn add_customer_message(&mut self, text: &str) -> Fallible<()> {
        self.session.user_message(text).await?;
        self.messages.push(json!({"role": "user", "content": text}));
        Ok(())
    }

    /// Lets the model work until it has answered, and says whether it did.
    pub(crate) async fn turn(
        &mut self,
        model: &mut impl Model,
        mut manager: impl FnMut(&Ticket) -> Fallible<Answer>,
    ) -> Fallible<bool> {
        for _ in 0..self.max_steps {
            let tools = self.session.tools(Provider::OpenAi).await?;
            let turn = match model.complete(&self.messages, &tools) {
                Ok(turn) => turn,
                Err(error) => {
                    self.transcript.error(&error)?;
                    return Ok(false);
                }
            };
            self.transcript.says(Speaker::Model, turn.text())?;
            if turn.is_cut_off() {
                self.transcript.says(Speaker::Desk, "The model's reply was cut off.")?;
            }
            let replies = self.answer_calls(&turn, &mut manager).await?;
            self.messages.extend(turn.messages().iter().cloned().map(without_broken_arguments));
            self.messages.extend(replies.messages());
            if replies.is_empty() {
                return Ok(true);
            }
        }
        self.transcript.error(&format!("The model is stopped after {} steps.", self.max_steps))?;
        Ok(false)
    }

    async fn answer_calls(
        &self,
        turn: &Turn,
        manager: &mut impl FnMut(&Ticket) -> Fallible<Answer>,
    ) -> Fallible<Replies> {
        let mut replies = Vec::new();
        for (index, call) in turn.calls().iter().enumerate() {
            let pointer = format!("/tool_calls/{index}/function/arguments");
            let written = turn.messages().first().and_then(|message| message.pointer(&pointer));
            self.transcript.call(call.name().unwrap_or("(no name)"), written)?;
            let mut outcome = self.session.dispatch(call.call()).await;
            self.transcript.outcome(&outcome)?;
            // Redeeming asks again if something new has come up since the manager looked.
            while let Outcome::Pending(ticket) = &outcome {
                // The manager here has no name, so their approval would count toward nothing.
                if ticket.requirements().iter().all(|it| it.is_met() || it.needs_name()) {
                    self.transcript
                        .says(Speaker::Desk, "Only named approvers can answer the rest.")?;
                    self.transcript.still_needed(ticket)?;
                    break;
                }
                outcome = self.answer_and_redeem(ticket, manager(ticket)?).await?;
                self.transcript.outcome(&outcome)?;
            }
            replies.push(call.reply(outcome));
        }
        Ok(replies.into_iter().collect())
    }

    /// Neither the terminal nor the script knows who gave the answer.
    async fn answer_and_redeem(&self, ticket: &Ticket, answer: Answer) -> Fallible<Outcome> {
        match self.desk.gate.approvals().answer(ticket.id(), answer.without_name()).await {
            Err(ApprovalError::Store(error)) => Err(error.into()),
            // If it has expired or was answered elsewhere, redeeming it says so.
            _ => Ok(self.session.redeem(ticket.id()).await),
        }
    }
}

/// Some servers refuse a whole conversation if an earlier call's arguments are not JSON.
fn without_broken_arguments(mut message: Value) -> Value {
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    for arguments in calls.filter_map(|call| call.pointer_mut("/function/arguments")) {
        if arguments.as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_err()) {
            *arguments = "{}".into();
        }
    }
    message
}
