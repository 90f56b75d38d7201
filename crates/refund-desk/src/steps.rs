//! The refund flow as one command a step, each printing one line of JSON.

use std::io::{self, Write};
use std::process::ExitCode;

use capcard::text::escape;
use capcard::{Answer, ApprovalError, Call, Outcome, SessionBuilder, TicketState, Trust};
use serde_json::{Value, json};

use crate::Fallible;
use crate::desk::{Desk, Options};
use crate::shop::{NewOrder, sample_orders};

#[derive(clap::Subcommand)]
pub(crate) enum Step {
    /// Add orders to --orders; one that exists is left as it is
    Seed {
        /// Default: the sample orders
        #[arg(value_name = "ID:CUSTOMER:DOLLARS", value_parser = new_order)]
        new: Vec<NewOrder>,
    },
    /// Ask for one refund. Exit 0 paid, 1 not paid, 3 waiting, 4 unknown
    Refund {
        /// The order's id
        order: String,
        /// In dollars
        #[arg(allow_negative_numbers = true)]
        amount: String,
        #[command(flatten)]
        session: SessionOptions,
        /// An idempotency key: under one key at most one refund is paid
        #[arg(long)]
        key: Option<String>,
        /// Where the instruction came from
        #[arg(long, default_value = "user")]
        source: String,
    },
    /// Approve a waiting refund, which pays nothing yet. Exit 1 if the answer does not count
    Approve {
        /// The ticket's id
        ticket: String,
        /// Who approves, with the roles that `capcard approvers` has registered for that name
        #[arg(long, default_value = "manager")]
        by: String,
    },
    /// Check an approved refund again, and pay it. Exits as `refund` does
    Pay {
        /// The ticket's id
        ticket: String,
        #[command(flatten)]
        session: SessionOptions,
    },
    /// List every payment, with its idempotency key
    Ledger,
}

#[derive(clap::Args)]
pub(crate) struct SessionOptions {
    /// The session's name. A ticket is paid in the session that asked for it
    #[arg(long, default_value = "desk")]
    session: String,
    /// The signed-in customer
    #[arg(long, default_value = "c-1")]
    customer: String,
}

impl SessionOptions {
    fn builder(&self, desk: &Desk) -> SessionBuilder {
        desk.chat(&self.session, &self.customer, Trust::Stated)
    }
}

fn new_order(text: &str) -> Result<NewOrder, &'static str> {
    match text.split(':').collect::<Vec<_>>()[..] {
        [id, customer, total] if !id.is_empty() && !customer.is_empty() => {
            let (id, customer, item) = (id.into(), customer.into(), "Goods".into());
            Ok(NewOrder { id, customer, item, total: total.parse()? })
        }
        _ => Err("an order is written as o-1:c-1:80"),
    }
}

impl Step {
    pub(crate) async fn run(self, options: &Options) -> Fallible<ExitCode> {
        let (report, code) = match self {
            Self::Seed { new } => {
                let new = if new.is_empty() { sample_orders().into() } else { new };
                let added = options.shop()?.add(&new)?;
                (json!({"added": added, "existing": new.len() - added}), 0)
            }
            Self::Refund { order, amount, session, key, source } => {
                // An amount that is not a number is sent as text, for the card to refuse.
                let amount = serde_json::from_str(&amount).unwrap_or(Value::String(amount));
                let arguments = json!({"order_id": order, "amount": amount});
                let mut call = Call::new("issue_refund", arguments).source(source);
                if let Some(key) = key {
                    call = call.idempotency_key(key);
                }
                let session = session.builder(&options.open_shared()?).open().await?;
                describe(&session.dispatch(call).await)?
            }
            Self::Approve { ticket, by } => approve(&options.open_shared()?, &ticket, by).await?,
            Self::Pay { ticket, session } => {
                let session = session.builder(&options.open_shared()?).resume().await?;
                describe(&session.redeem(&ticket).await)?
            }
            Self::Ledger => (ledger(options)?, 0),
        };
        writeln!(io::stdout(), "{}", escape(&report.to_string()))?;
        Ok(ExitCode::from(code))
    }
}

async fn approve(desk: &Desk, ticket: &str, by: String) -> Fallible<(Value, u8)> {
    match desk.gate.approvals().answer(ticket, Answer::approve(by).as_registered()).await {
        Ok(waiting) if waiting.state() == TicketState::Pending => {
            let mut needed = waiting.requirements();
            needed.retain(|requirement| !requirement.is_met());
            Ok((json!({"ticket": ticket, "approved": false, "counted": true, "needed": needed}), 0))
        }
        Ok(_) => Ok((json!({"ticket": ticket, "approved": true}), 0)),
        Err(ApprovalError::Store(error)) => Err(error.into()),
        Err(why) => Ok((json!({"ticket": ticket, "approved": false, "why": why.to_string()}), 1)),
    }
}

fn ledger(options: &Options) -> Fallible<Value> {
    let payments = options.existing_shop()?.ledger()?.into_iter().map(|paid| {
        json!({
            "payment": paid.number,
            "order_id": paid.order_id,
            "cents": paid.amount.0,
            "idempotency_key": paid.idempotency_key,
        })
    });
    Ok(payments.collect())
}

/// The verdict's members and the outcome's, and the exit code.
fn describe(outcome: &Outcome) -> Fallible<(Value, u8)> {
    let mut report: serde_json::Map<_, _> = serde_json::from_value(json!(outcome.verdict()))?;
    let mut add = |name: &str, value: Value| {
        if !value.is_null() {
            report.insert(name.into(), value);
        }
    };
    add("outcome", outcome.label().into());
    match outcome {
        Outcome::Denied(_) => {}
        Outcome::Pending(ticket) => add("ticket", ticket.id().into()),
        Outcome::Ran(run) | Outcome::Failed(run) | Outcome::Unknown(run) => {
            add("output", json!(run.output()));
            add("error", json!(run.error().map(ToString::to_string)));
            add("note", json!(run.reason()));
        }
    }
    let code = match outcome {
        Outcome::Ran(_) => 0,
        Outcome::Denied(_) | Outcome::Failed(_) => 1,
        Outcome::Pending(_) => 3,
        Outcome::Unknown(_) => 4,
    };
    Ok((report.into(), code))
}
