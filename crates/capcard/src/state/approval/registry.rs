//! Who may answer, with which roles, and how they sign in.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::Principal;
use crate::audit::{AuditSink, Record, RecordKind};
use crate::base::digest;
use crate::base::principal::Identity;
use crate::base::random::random_id;
use crate::base::text::person::person_key;
use crate::base::text::{escape, quoted};
use crate::base::time::Moment;
use crate::state::{Storage, keys, read};
use crate::store::{ApproverRow, CredentialRow, HEAD, Rows, Store, StoreError, Stored};

const APPROVERS: &str = "p/";
const TOKENS: &str = "pt/";
const SIGN_INS: &str = "ps/";
const LONGEST_NAME: usize = 256;

/// Why the registry could not be read or changed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// A name or a role is empty or too long, or holds a control or an invisible character.
    #[error("{} cannot be a name or a role: give up to {LONGEST_NAME} bytes of visible text", quoted(.0))]
    BadName(String),
    /// A fact that an approver is kept to has no name or no value, or is given twice.
    #[error("an approver cannot be kept to {}: give each fact once, with a name and a value", quoted(.0))]
    BadPrincipal(String),
    /// Somebody is registered under this spelling of the name.
    #[error("{} is already registered; remove them first to change their roles or their token", quoted(.0))]
    Registered(String),
    /// Nobody is registered under this name.
    #[error("no approver is named {}", quoted(.0))]
    Unknown(String),
    /// The store or the audit log did not answer.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Somebody who may answer tickets. It serialises as `{name, roles, principal?, added}`.
#[derive(Clone)]
pub struct RegisteredApprover(pub(super) ApproverRow);

impl RegisteredApprover {
    /// Their name, as it was registered.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Their roles, sorted.
    pub fn roles(&self) -> &[String] {
        &self.0.roles
    }

    /// The values that they are [kept to](ApproverRegistry::add_for). Empty for somebody who
    /// answers for all.
    pub fn principal(&self) -> &Principal {
        &self.0.principal
    }

    /// Whether they may see and answer the tickets of a session that acts for `principal`.
    pub fn answers_for(&self, principal: &Principal) -> bool {
        principal.includes(&self.0.principal)
    }

    /// When they were registered.
    pub fn added(&self) -> SystemTime {
        self.0.added.into()
    }
}

impl Serialize for RegisteredApprover {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let has_principal = !self.principal().is_empty();
        let mut out = out.serialize_struct("RegisteredApprover", 3 + usize::from(has_principal))?;
        out.serialize_field("name", self.name())?;
        out.serialize_field("roles", self.roles())?;
        if has_principal {
            out.serialize_field("principal", self.principal())?;
        }
        out.serialize_field("added", &self.0.added.to_string())?;
        out.end()
    }
}

impl fmt::Debug for RegisteredApprover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("RegisteredApprover");
        out.field("name", &self.name()).field("roles", &self.roles()).finish_non_exhaustive()
    }
}

/// The group of this name's registration. An answer holds it, so that a removal is before or after.
pub(super) fn group_of(name: &str) -> Option<String> {
    Some(format!("{APPROVERS}{}", person_key(name)?))
}

/// A new secret of 256 bits, and the group that it is kept under. Only its digest is stored.
fn new_secret(kind: &str) -> Result<(String, String), StoreError> {
    let secret = random_id()? + &random_id()?;
    let group = secret_group(kind, &secret);
    Ok((secret, group))
}

fn secret_group(kind: &str, secret: &str) -> String {
    format!("{kind}{}", digest::of_text(secret.trim()))
}

/// Whose secret is kept under `group`, unless it has expired or they have been removed.
fn holder(
    rows: &mut dyn Rows,
    group: &str,
    now: Moment,
) -> Result<Option<(CredentialRow, RegisteredApprover)>, StoreError> {
    let credential = read::<CredentialRow>(rows, group, HEAD)?;
    let Some(credential) = credential.filter(|it| it.expires.is_none_or(|end| now < end)) else {
        return Ok(None);
    };
    let approver = read::<ApproverRow>(rows, &credential.approver, HEAD)?;
    Ok(approver
        .filter(|it| it.life == credential.life)
        .map(|it| (credential, RegisteredApprover(it))))
}

fn checked(text: &str) -> Result<String, RegistryError> {
    let name = text.trim();
    let is_fit = !name.is_empty() && name.len() <= LONGEST_NAME && escape(name) == name;
    if is_fit { Ok(name.to_owned()) } else { Err(RegistryError::BadName(text.to_owned())) }
}

/// Values are kept as they are given, since a session's are compared exactly.
fn checked_principal(facts: &[(&str, &str)]) -> Result<Principal, RegistryError> {
    let mut names = HashSet::new();
    for (name, value) in facts {
        if name.is_empty() || value.is_empty() || !names.insert(name) {
            return Err(RegistryError::BadPrincipal(format!("{name}={value}")));
        }
    }
    Ok(Principal::of(facts.iter().map(|&(name, value)| (name, Identity::of_text(value)))))
}

fn record(approver: &ApproverRow, outcome: &str, now: Moment) -> Record {
    Record {
        time: now.to_string(),
        kind: RecordKind::Approver,
        approver: Some(approver.name.clone()),
        roles: approver.roles.clone(),
        principal: approver.principal.clone(),
        outcome: Some(outcome.to_owned()),
        ..Record::default()
    }
}

/// The people who are registered in a store to answer its tickets, for every card.
#[derive(Clone)]
pub struct ApproverRegistry(Arc<Storage>);

impl ApproverRegistry {
    /// The registry in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(Arc::new(Storage::new(store)))
    }

    /// Sends the record of each change to `sink`, and still to the store if that keeps them.
    #[must_use]
    pub fn audit(mut self, sink: impl AuditSink) -> Self {
        Arc::make_mut(&mut self.0).sink = Some(Arc::new(sink));
        self
    }

    /// Registers somebody, and returns their sign-in token, which cannot be had again.
    pub async fn add(
        &self,
        name: &str,
        roles: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<String, RegistryError> {
        self.add_for(name, roles, &[]).await
    }

    /// As [`Self::add`], for somebody who answers only for sessions whose principal has all of
    /// these values, such as `[("tenant", "acme")]`. An integer is its digits.
    pub async fn add_for(
        &self,
        name: &str,
        roles: impl IntoIterator<Item = impl AsRef<str>>,
        principal: &[(&str, &str)],
    ) -> Result<String, RegistryError> {
        let (name, principal) = (checked(name)?, checked_principal(principal)?);
        let group = group_of(&name).ok_or_else(|| RegistryError::BadName(name.clone()))?;
        let mut roles =
            roles.into_iter().map(|it| checked(it.as_ref())).collect::<Result<Vec<_>, _>>()?;
        roles.sort_unstable();
        roles.dedup();
        let ((secret, token), life) = (new_secret(TOKENS)?, keys::random_life()?);
        let adding = self.0.write(move |storage| {
            storage.transact(&mut [&group], |rows, changes| {
                if let Some(known) = read::<ApproverRow>(rows, &group, HEAD)? {
                    return Ok(Err(RegistryError::Registered(known.name)));
                }
                let credential = CredentialRow { approver: group.clone(), life, expires: None };
                changes.push(&token, HEAD, Some(credential.into_entry()));
                let approver =
                    ApproverRow { name, roles, principal, life, token, added: storage.now() };
                changes.push_record(record(&approver, "added", approver.added));
                changes.push(&group, HEAD, Some(approver.into_entry()));
                Ok(Ok(secret))
            })
        });
        adding.await?
    }

    /// Removes somebody. Their token and their sign-ins stop working at once; their answers stand.
    pub async fn remove(&self, name: &str) -> Result<(), RegistryError> {
        let unknown = RegistryError::Unknown(name.to_owned());
        let Some(group) = group_of(name) else { return Err(unknown) };
        let removing = self.0.write(move |storage| {
            storage.transact(&mut [&group], |rows, changes| {
                let Some(approver) = read::<ApproverRow>(rows, &group, HEAD)? else {
                    return Ok(Err(unknown));
                };
                changes.push(&group, HEAD, None);
                changes.push(&approver.token, HEAD, None);
                changes.push_record(record(&approver, "removed", storage.now()));
                Ok(Ok(()))
            })
        });
        removing.await?
    }

    /// Everybody, in the order of their names.
    pub async fn list(&self) -> Result<Vec<RegisteredApprover>, RegistryError> {
        let heads = self.0.read(|storage, _| storage.store.list(APPROVERS)).await?;
        let each =
            heads.iter().map(|(_, head)| ApproverRow::of(head).cloned().map(RegisteredApprover));
        let mut all = each.collect::<Result<Vec<_>, _>>()?;
        all.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(all)
    }

    /// Whoever is registered under this name, case and spacing aside.
    pub async fn get(&self, name: &str) -> Result<Option<RegisteredApprover>, RegistryError> {
        let Some(group) = group_of(name) else { return Ok(None) };
        Ok(self.0.read(move |_, rows| read(rows, &group, HEAD)).await?.map(RegisteredApprover))
    }

    /// Exchanges a token for a secret that stands for its holder for `lifetime`, as a cookie does.
    /// `None` if the token is nobody's.
    pub async fn sign_in(
        &self,
        token: &str,
        lifetime: Duration,
    ) -> Result<Option<(String, RegisteredApprover)>, RegistryError> {
        let token = secret_group(TOKENS, token);
        let found = self.0.read(move |storage, rows| holder(rows, &token, storage.now())).await?;
        let Some((credential, approver)) = found else { return Ok(None) };
        let (secret, group) = new_secret(SIGN_INS)?;
        let storing = self.0.write(move |storage| {
            storage.transact(&mut [&group], |_, changes| {
                let expires = Some(storage.now().plus(lifetime));
                changes.push(
                    &group,
                    HEAD,
                    Some(CredentialRow { expires, ..credential }.into_entry()),
                );
                Ok(())
            })
        });
        storing.await?;
        Ok(Some((secret, approver)))
    }

    /// For whom a secret from [`Self::sign_in`] stands now. It changes nothing.
    pub async fn signed_in(
        &self,
        secret: &str,
    ) -> Result<Option<RegisteredApprover>, RegistryError> {
        let group = secret_group(SIGN_INS, secret);
        let found = self.0.read(move |storage, rows| holder(rows, &group, storage.now())).await?;
        Ok(found.map(|(_, approver)| approver))
    }

    /// Ends a sign-in.
    pub async fn sign_out(&self, secret: &str) -> Result<(), RegistryError> {
        let group = secret_group(SIGN_INS, secret);
        let ending = self.0.write(move |storage| {
            storage.transact(&mut [&group], |_, changes| {
                changes.push(&group, HEAD, None);
                Ok(())
            })
        });
        Ok(ending.await?)
    }
}

impl fmt::Debug for ApproverRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApproverRegistry").finish_non_exhaustive()
    }
}
