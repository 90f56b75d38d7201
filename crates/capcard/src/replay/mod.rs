//! Decides a transcript with no handlers.
//!
//! ```
//! use capcard::replay::Replay;
//! use capcard::{Card, Dispatcher, block_on};
//!
//! let card = Card::parse(r#"{"name": "notes", "tools": [{"name": "search"}]}"#)?;
//! let mut replay = Replay::new(Dispatcher::builder(card))?;
//! let step = block_on(replay.apply(&r#"{"tool": "delete"}"#.parse()?))?;
//! assert_eq!(step.unwrap().verdict().reason(), "unknown_tool");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::base::random::random_id;

use crate::dispatch::erase_approver;
use crate::events::{
    Ending, Expectation, Kind, NamedAnswer, Opening, RecordedAnswer, RecordedCall,
};
pub use crate::events::{Event, EventError};
use crate::state::Stated;
use crate::store::StoreError;
use crate::{
    Answer, ApprovalError, Approvals, BuildError, Builder, Call, Dispatcher, Explanation,
    HandlerError, Outcome, Permit, Session, SessionBuilder, SessionError, Ticket, Trust, Verdict,
};

/// Where an answer with no name comes from.
const PERSON: &str = "transcript";

/// Plays [`Event`]s through the ordinary dispatcher. A call's recorded `result` stands in for its
/// handler.
#[derive(Debug)]
pub struct Replay {
    dispatcher: Dispatcher,
    stated: Arc<Mutex<Stated>>,
    current: Option<Session>,
    named: HashMap<String, Session>,
    labelled: HashMap<String, Labelled>,
}

#[derive(Debug, Clone)]
struct Labelled {
    session: Session,
    ticket: String,
    ending: Option<Ending>,
}

/// What a call or an answer got.
///
/// It serialises as its [`Verdict`] does, with `asked`, and if it is allowed, `arguments` and
/// perhaps `withheld` (why the model would not get the result).
#[derive(Debug, Clone)]
pub struct Step {
    outcome: Outcome,
    asked: Option<Verdict>,
    expect: Option<Expectation>,
}

impl Replay {
    /// Starts in a fresh, empty, `stated` session. The builder's clock is replaced by the
    /// transcript's, and its handlers and approver are not used.
    pub fn new(mut builder: Builder) -> Result<Self, BuildError> {
        let stated = Arc::default();
        (builder.storage.clock, builder.storage.transcript) = (None, Some(Arc::clone(&stated)));
        let dispatcher = builder.build_without_handlers()?;
        Ok(Self {
            dispatcher,
            stated,
            current: None,
            named: HashMap::new(),
            labelled: HashMap::new(),
        })
    }

    /// Plays one event. Calls and answers give a step.
    ///
    /// # Errors
    /// If the event cannot happen, such as a skill that is not on the card.
    pub async fn apply(&mut self, event: &Event) -> Result<Option<Step>, SessionError> {
        self.stated.lock().unknown_calls.clone_from(&event.unknown_calls);
        match &event.kind {
            Kind::Session(opening) => self.current = Some(self.open(opening).await?),
            Kind::User(text) => self.session().await?.user_message(text).await?,
            Kind::Document => self.session().await?.document("a document").await?,
            Kind::Facts(facts) => self.session().await?.set_facts(facts.clone())?,
            Kind::Skill(name) => self.session().await?.load_skill(name).await?,
            Kind::Clock(time) => self.stated.lock().time = Some(*time),
            Kind::Call(call) => {
                let (outcome, asked) = self.call(call, event).await?;
                return Ok(Some(Step { outcome, asked, expect: event.expect.clone() }));
            }
            Kind::Answer(answer) => {
                let outcome = self.answer(answer, event).await?;
                return Ok(Some(Step { outcome, asked: None, expect: event.expect.clone() }));
            }
        }
        Ok(None)
    }

    /// Walks a call through the checks without playing it; `None` for any other event.
    pub async fn explain(&mut self, event: &Event) -> Result<Option<Explanation>, SessionError> {
        let Kind::Call(call) = &event.kind else { return Ok(None) };
        self.stated.lock().unknown_calls.clone_from(&event.unknown_calls);
        Ok(Some(self.session().await?.narrowed(event.child.as_ref()).explain(call.to_call()).await))
    }

    /// The sessions in which the latest event can have run a call.
    pub(crate) fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.current.iter().chain(self.labelled.values().map(|labelled| &labelled.session))
    }

    async fn session(&mut self) -> Result<Session, SessionError> {
        let session = match self.current.take() {
            Some(session) => session,
            None => self.open(&Opening::default()).await?,
        };
        Ok(self.current.insert(session).clone())
    }

    async fn open(&mut self, opening: &Opening) -> Result<Session, SessionError> {
        let id = opening.id.clone().map_or_else(random_id, Ok)?;
        let open = |trust| {
            let builder = self.dispatcher.session(&id, trust);
            // They may hold the principal, which is fixed as the session opens.
            let builder = opening.facts.iter().cloned().fold(builder, SessionBuilder::facts);
            opening.on_loop.iter().fold(builder, |builder, name| builder.on_loop(name)).open()
        };
        let opened = match open(opening.trust.unwrap_or(Trust::Stated)).await {
            // Either change would widen it.
            Err(SessionError::OtherTrust(stored)) => open(stored).await?,
            opened => opened?,
        };
        let Some(session) = self.named.get(&id) else {
            if opening.id.is_some() {
                self.named.insert(id, opened.clone());
            }
            return Ok(opened);
        };
        opening.facts.clone().map(|facts| session.set_facts(facts)).transpose()?;
        Ok(session.clone())
    }

    async fn call(
        &mut self,
        call: &RecordedCall,
        event: &Event,
    ) -> Result<(Outcome, Option<Verdict>), SessionError> {
        let session = self.session().await?;
        if let Some(labelled) = call.approved.as_ref().and_then(|label| self.labelled.get(label)) {
            give(
                &self.dispatcher.approvals(),
                &labelled.ticket,
                approvals(&event.votes).chain([answer(true, None)]),
            )
            .await?;
        }
        let asked = Arc::new(Mutex::new(None));
        let approver = call.answer.map(|approves| {
            let (asked, tickets, votes) =
                (Arc::clone(&asked), self.dispatcher.approvals(), event.votes.clone());
            erase_approver(move |ticket: Ticket| {
                *asked.lock() = Some(ticket.clone());
                let (tickets, votes) = (tickets.clone(), Vec::from_iter(approvals(&votes)));
                async move {
                    give(&tickets, ticket.id(), votes.into_iter()).await?;
                    Ok(answer(approves, None))
                }
            })
        });
        let passed = session
            .narrowed(event.child.as_ref())
            .authorize_with(call.to_call(), approver.as_ref())
            .await;
        let outcome = end(passed, call.ending.as_ref()).await;
        let asked = asked.lock().take();
        if let Some(label) = &call.label {
            let ticket =
                if let Outcome::Pending(it) = &outcome { Some(it) } else { asked.as_ref() };
            let ticket = ticket.map(|ticket| ticket.id().to_owned()).unwrap_or_default();
            self.labelled
                .insert(label.clone(), Labelled { session, ticket, ending: call.ending.clone() });
        }
        Ok((outcome, asked.map(|ticket| ticket.verdict().clone())))
    }

    async fn answer(
        &mut self,
        given: &RecordedAnswer,
        event: &Event,
    ) -> Result<Outcome, SessionError> {
        let Some(labelled) = self.labelled.get(&given.label) else {
            return Ok(self.session().await?.redeem("").await);
        };
        if let Some(approves) = given.approves {
            let answers = approvals(&event.votes).chain([answer(approves, given.person.as_ref())]);
            give(&self.dispatcher.approvals(), &labelled.ticket, answers).await?;
        }
        let passed =
            labelled.session.narrowed(event.child.as_ref()).admit_ticket(&labelled.ticket).await;
        let outcome = end(passed, given.ending.as_ref().or(labelled.ending.as_ref())).await;
        if let Outcome::Pending(again) = &outcome {
            let again = Labelled { ticket: again.id().to_owned(), ..labelled.clone() };
            self.labelled.insert(given.next_label.as_ref().unwrap_or(&given.label).clone(), again);
        }
        Ok(outcome)
    }
}

fn answer(approves: bool, person: Option<&NamedAnswer>) -> Answer {
    let by = person.map_or(PERSON, |person| &person.by);
    let answer = if approves { Answer::approve(by) } else { Answer::reject(by) };
    match person {
        Some(person) => answer.roles(&person.roles),
        None => answer.without_name(),
    }
}

fn approvals(votes: &[NamedAnswer]) -> std::vec::IntoIter<Answer> {
    Vec::from_iter(votes.iter().map(|person| answer(true, Some(person)))).into_iter()
}

async fn give(
    tickets: &Approvals,
    ticket: &str,
    answers: impl Iterator<Item = Answer>,
) -> Result<(), StoreError> {
    for answer in answers {
        // Any other failure shows in the verdict that follows.
        if let Err(ApprovalError::Store(error)) = tickets.answer(ticket, answer).await {
            return Err(error);
        }
    }
    Ok(())
}

async fn end(passed: Result<Permit, Outcome>, ending: Option<&Ending>) -> Outcome {
    let result = ending.cloned().map(|ending| match ending {
        Ending::Output(output) => Ok(output),
        Ending::Failed(error) => Err(HandlerError::failed(error)),
        Ending::NothingHappened(error) => Err(HandlerError::nothing_happened(error)),
    });
    match (passed, result) {
        (Err(outcome), _) => outcome,
        (Ok(permit), None) => permit.skip(None).await,
        (Ok(permit), Some(result)) => permit.report(result).await,
    }
}

impl RecordedCall {
    fn to_call(&self) -> Call<'_> {
        let mut call = Call::text(&self.text);
        call.source = self.source.as_deref().map(Into::into);
        call
    }
}

impl Step {
    /// What became of the call.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The final verdict, after any `answer`.
    pub fn verdict(&self) -> &Verdict {
        self.outcome.verdict()
    }

    /// What the person was asked, if the event's `answer` was used.
    pub fn asked(&self) -> Option<&Verdict> {
        self.asked.as_ref()
    }

    /// What the handler would get, if the call is allowed.
    pub fn arguments(&self) -> Option<&Value> {
        self.run().map(|run| run.arguments())
    }

    /// How it differs from the event's `expect`, if it does.
    pub fn unmet(&self) -> Option<String> {
        let (expect, verdict) = (self.expect.as_ref()?, self.verdict());
        let got = Expectation {
            decision: verdict.decision(),
            reason: Some(verdict.reason().to_owned()),
            warnings: expect.warnings.as_ref().map(|_| verdict.warning_reasons()),
        };
        let is_met = (expect.decision, &expect.warnings) == (got.decision, &got.warnings)
            && (expect.reason.is_none() || expect.reason == got.reason);
        (!is_met).then(|| format!("expected {expect}, but got {got}"))
    }

    fn run(&self) -> Option<&crate::Run> {
        match &self.outcome {
            Outcome::Ran(run) | Outcome::Failed(run) | Outcome::Unknown(run) => Some(run),
            Outcome::Denied(_) | Outcome::Pending(_) => None,
        }
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_map(None)?;
        self.verdict().write_members(&mut out)?;
        out.serialize_entry("asked", &self.asked.is_some())?;
        if let Some(run) = self.run() {
            out.serialize_entry("arguments", run.arguments())?;
            run.reason().map(|reason| out.serialize_entry("withheld", reason)).transpose()?;
        }
        out.end()
    }
}
