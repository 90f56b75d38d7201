//! `capcard approvals`

use std::borrow::Cow;
use std::io::{self, Write};
use std::time::SystemTime;

use capcard::internal::clip;
use capcard::{Answer, Approvals, Ticket, TicketState, block_on};

use super::principal::{self, PrincipalFilter};
use super::{AuthorArgs, StoreArg, field, when};
use crate::failure::Failure;
use crate::output::{self, Format};

/// How much of a call's arguments a list shows.
const LISTED_BYTES: usize = 1_000;

/// List, show, approve and reject the calls that wait for a person
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    store: StoreArg,
    /// How to print tickets
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Tickets(Action),
    /// Serve the page on which registered approvers answer
    Serve(super::serve::Args),
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tickets that wait for an answer, oldest first
    List {
        /// Also those that are approved but not yet spent, and those that are rejected
        #[arg(long)]
        all: bool,
        /// Only this card's
        #[arg(long, value_name = "NAME")]
        card: Option<String>,
        /// Only this session's
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        #[command(flatten)]
        principal: PrincipalFilter,
    },
    /// Show one ticket in full
    Show {
        /// The ticket's id
        ticket: String,
        #[command(flatten)]
        principal: PrincipalFilter,
    },
    /// Approve a ticket, with the roles that are registered for NAME
    ///
    /// Exits with 0 if the answer counted, even if more are needed, and with 2 if it is refused.
    /// Once all have approved, the call runs when its session redeems it or makes the call again.
    Approve(Reply),
    /// Reject a ticket, or withdraw an approval that is not yet spent
    Reject(Reply),
}

#[derive(clap::Args)]
struct Reply {
    /// The ticket's id
    ticket: String,
    #[command(flatten)]
    author: AuthorArgs,
    /// A remark for the audit log
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
}

pub(super) fn run(args: Args) -> Result<(), Failure> {
    let action = match args.command {
        Command::Tickets(action) => action,
        Command::Serve(serve) => return super::serve::run(&serve, &args.store),
    };
    let store = match action {
        Action::List { .. } | Action::Show { .. } => args.store.open_to_read()?,
        Action::Approve(_) | Action::Reject(_) => args.store.open_to_write()?,
    };
    let approvals = Approvals::new(store.clone());
    let ticket = match action {
        Action::List { all, card, session, principal } => {
            let mut tickets = block_on(approvals.list())?;
            tickets.retain(|ticket| {
                (all || ticket.state() == TicketState::Pending)
                    && card.as_deref().is_none_or(|card| card == ticket.card())
                    && session.as_deref().is_none_or(|session| session == ticket.session())
                    && principal.holds(ticket.principal())
            });
            return list(&tickets, args.format, store.now());
        }
        Action::Show { ticket, principal } => {
            let ticket = block_on(approvals.get(ticket.trim()))?;
            if !principal.holds(ticket.principal()) {
                return Err(Failure::new("the ticket belongs to another principal"));
            }
            ticket
        }
        Action::Approve(reply) => reply.give(approvals, Answer::approve)?,
        Action::Reject(reply) => reply.give(approvals, Answer::reject)?,
    };
    match args.format {
        Format::Text => Ok(describe(&mut io::stdout(), &ticket, usize::MAX, store.now())?),
        Format::Json => output::json_line(&mut io::stdout(), &ticket),
    }
}

impl Reply {
    fn give(
        self,
        mut approvals: Approvals,
        answer: fn(String) -> Answer,
    ) -> Result<Ticket, Failure> {
        if let Some(file) = self.author.audit_file()? {
            approvals = approvals.audit(file);
        }
        let mut answer = answer(self.author.by).as_registered();
        if let Some(comment) = self.comment {
            answer = answer.comment(comment);
        }
        Ok(block_on(approvals.answer(self.ticket.trim(), answer))?)
    }
}

fn list(tickets: &[Ticket], format: Format, now: SystemTime) -> Result<(), Failure> {
    let out = &mut io::stdout().lock();
    if format == Format::Json {
        return output::json_line(out, &tickets);
    }
    for ticket in tickets {
        describe(out, ticket, LISTED_BYTES, now)?;
        writeln!(out)?;
    }
    let pending = tickets.iter().filter(|ticket| ticket.state() == TicketState::Pending).count();
    Ok(writeln!(out, "{pending} waiting for an answer")?)
}

fn describe(
    out: &mut impl Write,
    ticket: &Ticket,
    most_bytes: usize,
    now: SystemTime,
) -> io::Result<()> {
    writeln!(out, "{}  {}", capcard::text::escape(ticket.id()), ticket.state())?;
    field(out, "tool", ticket.tool())?;
    for (position, (label, value)) in ticket.summary().enumerate() {
        let line = format!("{label}: {value}");
        field(out, if position == 0 { "summary" } else { "" }, &clip(&line, most_bytes))?;
    }
    let arguments = ticket.arguments().to_string();
    let arguments = match clip(&arguments, most_bytes) {
        _ if ticket.arguments().is_null() => "(erased)".into(),
        Cow::Owned(start) => {
            let more = arguments.len() - arguments.floor_char_boundary(most_bytes);
            format!("{start} ({more} more bytes: see `show`)").into()
        }
        whole => whole,
    };
    field(out, "arguments", &arguments)?;
    let requirements = ticket.requirements();
    for (position, ask) in ticket.asks().iter().enumerate() {
        field(
            out,
            "asks",
            &format!("{} ({})", ask.reason(), output::place(ask.file(), ask.line())),
        )?;
        field(out, "", ask.message())?;
        ask.details().try_for_each(|(name, value)| field(out, "", &format!("{name} = {value}")))?;
        if let Some(requirement) = requirements.get(position).filter(|it| it.needs_name()) {
            let more = requirement.count().saturating_sub(requirement.approvals());
            let rest =
                if requirement.is_met() { "met".into() } else { format!("needs {more} more") };
            field(out, "approvals", &format!("{requirement}: {rest}"))?;
        }
    }
    // A ticket that one answer decides says who that was below.
    if requirements.iter().any(|it| it.needs_name()) {
        for vote in ticket.votes() {
            let roles = vote.roles().join(", ");
            let roles = if roles.is_empty() { roles } else { format!(" ({roles})") };
            let comment = vote.comment().map(|it| format!(": {it}")).unwrap_or_default();
            field(
                out,
                "approver",
                &format!("{}{roles}, {}{comment}", vote.by(), when(vote.at(), now)),
            )?;
        }
    }
    field(out, "card", ticket.card())?;
    field(out, "session", ticket.session())?;
    let (created, expires) = (when(ticket.created(), now), when(ticket.expires(), now));
    let principal = principal::shown(ticket.principal());
    let rest = [
        ("principal", principal.as_deref()),
        ("source", ticket.source()),
        ("created", Some(&*created)),
        ("expires", Some(&*expires)),
        ("by", ticket.answered_by()),
        ("comment", ticket.comment()),
    ];
    for (name, value) in rest {
        if let Some(value) = value {
            field(out, name, value)?;
        }
    }
    Ok(())
}
