//! The agent loop: the model proposes, the gate decides, and a manager answers what it asks.

use capcard::{Answer, Call, Outcome, Session, Ticket};

use crate::Fallible;
use crate::account::{Account, Who};
use crate::desk::Desk;

/// How often the model may reply to one message of the customer's.
pub(crate) const MOST_STEPS: usize = 8;

pub(crate) trait Model {
    /// Its next reply. One with no calls ends its turn.
    async fn reply(&mut self, session: &Session) -> Fallible<Reply>;

    /// Tells it what became of each call of its last reply, in order.
    fn hear(&mut self, outcomes: &[Outcome]);
}

#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) text: String,
    /// Each with how to show it.
    pub(crate) calls: Vec<(String, Call<'static>)>,
}

pub(crate) struct Agent<'a> {
    pub(crate) desk: &'a Desk,
    pub(crate) session: &'a Session,
    pub(crate) account: &'a Account,
    pub(crate) most_steps: usize,
}

impl Agent<'_> {
    /// Lets the model work until it has answered or is out of steps.
    pub(crate) async fn turn(
        &self,
        model: &mut impl Model,
        mut manager: impl FnMut(&Ticket) -> Fallible<Answer>,
    ) -> Fallible<()> {
        for _ in 0..self.most_steps {
            let Reply { text, calls } = model.reply(self.session).await?;
            self.account.says(Who::Model, &text)?;
            if calls.is_empty() {
                return Ok(());
            }
            let mut outcomes = Vec::new();
            for (shown, call) in calls {
                self.account.call(&shown)?;
                let mut outcome = self.session.dispatch(call).await;
                self.account.outcome(&outcome)?;
                // Redeeming asks again if something new has come up since the manager looked.
                while let Outcome::Pending(ticket) = &outcome {
                    let answer = manager(ticket)?;
                    outcome = self.settle(ticket, answer).await?;
                }
                outcomes.push(outcome);
            }
            model.hear(&outcomes);
        }
        let stopped = format!("The model is stopped after {} steps.", self.most_steps);
        Ok(self.account.says(Who::Desk, &stopped)?)
    }

    async fn settle(&self, ticket: &Ticket, answer: Answer) -> Fallible<Outcome> {
        use capcard::ApprovalError::Store;
        // If it has expired or was answered elsewhere, redeeming it says so.
        if let Err(Store(error)) = self.desk.gate.approvals().answer(ticket.id(), answer).await {
            return Err(error.into());
        }
        let outcome = self.session.redeem(ticket.id()).await;
        self.account.outcome(&outcome)?;
        Ok(outcome)
    }
}
