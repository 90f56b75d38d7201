//! `capcard approvers`

use std::io::{self, Write};
use std::path::PathBuf;

use capcard::text::escape;
use capcard::{ApproverRegistry, RegisteredApprover, block_on};
use capcard_store::{AuditFile, Options};
use serde_json::{Value, json};

use super::principal::name_and_value;
use super::{StoreArg, field, name, timestamp, when};
use crate::failure::Failure;
use crate::output::{self, Format};

/// Register who may answer tickets, and with which roles
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    store: StoreArg,

    /// How to print approvers
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Register a person, and print their sign-in token once; creates the store if it is missing
    Add {
        #[command(flatten)]
        person: Person,

        /// A role that they have; may be repeated, or list several
        #[arg(long = "role", value_name = "ROLE", num_args = 1.., value_delimiter = ',', value_parser = name)]
        roles: Vec<String>,

        /// Keep them to the tickets whose principal has this value; may be repeated for other facts
        #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
        principal: Vec<(String, String)>,
    },
    /// List the approvers and their roles
    List,
    /// Take a person's roles and token away, and sign them out
    Remove(Person),
}

#[derive(clap::Args)]
struct Person {
    /// The name that they answer under
    #[arg(value_parser = name)]
    name: String,

    /// Also append the record to this audit file
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
}

pub(super) fn run(Args { action, store, format }: Args) -> Result<(), Failure> {
    let store = match action {
        Action::Add { .. } => store.open(&Options::new())?,
        Action::List => store.open_to_read()?,
        Action::Remove(_) => store.open_to_write()?,
    };
    let mut registry = ApproverRegistry::new(store.clone());
    if let Action::Add { person, .. } | Action::Remove(person) = &action
        && let Some(path) = &person.audit
    {
        registry = registry.audit(AuditFile::open(path)?);
    }
    let out = &mut io::stdout().lock();
    match action {
        Action::Add { person: Person { name, .. }, roles, principal } => {
            let facts: Vec<_> = principal.iter().map(|(name, it)| (&**name, &**it)).collect();
            let token = block_on(registry.add_for(&name, &roles, &facts))?;
            output::note(format_args!("give {name} this sign-in token; it cannot be shown again"));
            match format {
                Format::Text => Ok(writeln!(out, "{token}")?),
                Format::Json => {
                    output::json_line(out, &json!({"name": name, "roles": roles, "token": token}))
                }
            }
        }
        Action::List => {
            let approvers = block_on(registry.list())?;
            if format == Format::Json {
                return output::json_line(out, &approvers.iter().map(to_json).collect::<Value>());
            }
            for approver in &approvers {
                writeln!(out, "{}", escape(approver.name()))?;
                let roles = approver.roles().join(", ");
                field(out, "roles", if roles.is_empty() { "(none)" } else { &roles })?;
                if !approver.principal().is_empty() {
                    field(out, "principal", &approver.principal().to_string())?;
                }
                field(out, "added", &when(approver.added(), store.now()))?;
                writeln!(out)?;
            }
            Ok(writeln!(out, "{} registered", approvers.len())?)
        }
        Action::Remove(Person { name, .. }) => {
            block_on(registry.remove(&name))?;
            match format {
                Format::Text => Ok(writeln!(out, "{}  removed", escape(&name))?),
                Format::Json => output::json_line(out, &json!({"name": name, "removed": true})),
            }
        }
    }
}

fn to_json(approver: &RegisteredApprover) -> Value {
    let added = timestamp(approver.added()).to_string();
    let (name, roles, principal) = (approver.name(), approver.roles(), approver.principal());
    if principal.is_empty() {
        return json!({"name": name, "roles": roles, "added": added});
    }
    json!({"name": name, "roles": roles, "principal": principal, "added": added})
}
