//! What the audit log is told about a call.

use super::{CallInFlight, Storage, StoredTicket};
use crate::audit::{Record, RecordKind};
use crate::base::digest;
use crate::base::json::{Json, Kinds};
use crate::base::text::clip;
use crate::base::time::Moment;
use crate::base::verdict::{Check, Verdict};
use crate::card::policy::Policy;
use crate::store::{RunRow, StoreError};
use crate::{CheckedPath, Decision, Principal};

pub(crate) fn micros(duration: std::time::Duration) -> Option<u64> {
    u64::try_from(duration.as_micros()).ok()
}

impl CallInFlight {
    /// A record that says which call this is, and holds nothing from its arguments.
    pub(crate) fn bare_record(&self, storage: &Storage) -> Box<Record> {
        Box::new(Record {
            call: Some(str::to_owned(&self.id)),
            idempotency_key: self.idempotency_key.as_deref().map(|key| clip(key, 256).into_owned()),
            session: self.session.id.clone(),
            principal: self.principal.clone(),
            card: self.policy.name.clone(),
            card_digest: str::to_owned(&self.policy.digest),
            tool: self.call.name.as_deref().map(str::to_owned),
            source: self.source.as_deref().map(|source| clip(source, 128).into_owned()),
            dry_run: storage.is_dry_run,
            ..Record::default()
        })
    }

    pub(super) fn record(
        &self,
        storage: &Storage,
        paths: &[CheckedPath],
    ) -> Result<Box<Record>, StoreError> {
        let (key, mut record) = (storage.digest_key()?, self.bare_record(storage));
        record.paths = paths.iter().map(|it| it.resolved().to_string_lossy().into()).collect();
        record.hosts = self.call.urls.iter().flatten().map(|url| url.host().into()).collect();
        let mut others = Vec::new();
        match (self.call.tool(&self.policy), &self.call.arguments) {
            (_, Json::Null) => {}
            (Some(tool), Json::Object(arguments)) => {
                let declared = tool.args.top().as_kind(Kinds::MAP);
                for (name, value) in arguments.iter() {
                    if tool.log.iter().any(|logged| logged == name) {
                        record.arguments.insert(name.to_owned(), value.to_value());
                    } else if declared.declares(name) {
                        record.digests.insert(name.to_owned(), digest::keyed(key, value));
                    } else {
                        // The name is the model's text too.
                        others.push((name, value));
                    }
                }
            }
            (_, whole) => others.push(("", whole)),
        }
        if !others.is_empty() {
            record.digests.insert("*".into(), digest::keyed(key, &others));
        }
        if !record.digests.is_empty() {
            record.digest_key_id = Some(digest::key_id(key));
        }
        Ok(record)
    }

    pub(crate) fn note_verdict(&self, record: &mut Record, verdict: &Verdict, now: Moment) {
        let refused =
            verdict.causes().first().filter(|it| matches!(it.check, Check::Paths | Check::Hosts));
        for (name, value) in refused.iter().flat_map(|cause| cause.details()) {
            match name {
                "path" => record.paths.push(value.to_owned()),
                "host" => record.hosts.push(value.to_owned()),
                _ => {}
            }
        }
        record.asks = match (verdict.decision(), verdict.causes()) {
            (Decision::NeedsApproval, several @ [_, _, ..]) => {
                several.iter().map(|it| it.reason().to_owned()).collect()
            }
            _ => Vec::new(),
        };
        record.time = now.to_text();
        record.decision = Some(verdict.decision());
        record.reason = Some(verdict.reason().to_owned());
        record.line = Some(verdict.span().line);
        record.file = verdict.file().map(str::to_owned);
        record.warnings = verdict.warning_reasons();
        record.duration_micros = self.began.and_then(|began| micros(began.elapsed()));
    }
}

impl StoredTicket {
    /// The record of an answer, less what was answered and by whom.
    pub(crate) fn answer_record(&self, storage: &Storage, now: Moment) -> Record {
        let row = &self.row;
        Record {
            time: now.to_string(),
            kind: RecordKind::Answer,
            session: row.session.clone(),
            card: row.card.clone(),
            card_digest: row.card_digest.clone(),
            tool: Some(row.tool.clone()),
            source: row.source.clone(),
            line: Some(row.line),
            file: row.file.clone(),
            principal: row.principal.clone(),
            ticket: Some(self.id.clone()),
            dry_run: storage.is_dry_run,
            ..Record::default()
        }
    }
}

impl super::SessionKey {
    pub(crate) fn skill_record(
        &self,
        storage: &Storage,
        policy: &Policy,
        principal: &Principal,
        skill: String,
    ) -> Record {
        let span = policy.skills.get(&skill).map(|skill| skill.span);
        Record {
            time: storage.now().to_string(),
            kind: RecordKind::Skill,
            session: self.id.clone(),
            card: policy.name.clone(),
            card_digest: policy.digest.to_string(),
            line: span.map(|span| span.line),
            file: span.and_then(|span| policy.sources.name_of(span)).map(str::to_owned),
            principal: principal.clone(),
            note: Some(skill),
            dry_run: storage.is_dry_run,
            ..Record::default()
        }
    }
}

impl RunRow {
    pub(crate) fn settlement_record(&self, storage: &Storage, by: String) -> Record {
        Record {
            kind: RecordKind::Settlement,
            call: Some(self.call.to_string()),
            idempotency_key: self.host_key.then(|| clip(&self.key, 256).into_owned()),
            session: self.session.to_string(),
            card: self.card.to_string(),
            card_digest: self.card_digest.to_string(),
            tool: Some(self.tool.to_string()),
            approver: Some(by),
            principal: self.principal.clone(),
            dry_run: storage.is_dry_run,
            ..Record::default()
        }
    }
}
