//! Paths and hosts: which files and which servers a call's arguments may name.

mod checked;
mod filled;
mod glob;
mod hosts;
mod lists;
mod paths;
mod placeholders;
mod root;
mod scheme;
mod selector;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

pub use checked::{CheckedPath, CheckedUrl};
pub(crate) use filled::FilledLists;
pub(crate) use glob::{Glob, Sense, Token, class_ranges, tokens};
pub(crate) use hosts::HostEntry;
pub(crate) use lists::Lists;
pub(crate) use paths::PathList;
pub(crate) use placeholders::{PATH_STAND_IN, host_stand_in, path_stand_in};
pub(crate) use root::Root;
pub(crate) use selector::Selector;

use crate::base::json::Json;
use crate::base::reason;
use crate::base::text::{clip, escape, quoted};
use crate::base::verdict::{Cause, Check};
use crate::checks::schema::Schema;
use crate::syntax::{Node, Problem, Problems, Span, Text};
use hosts::Origin;
use root::Unfit;

/// The longest path or host that a refusal's details hold.
const SHOWN_BYTES: usize = 512;

/// One tool's path and URL arguments, and the lists that govern them.
#[derive(Debug)]
pub(crate) struct ResourceRules {
    pub(crate) card: Arc<Lists>,
    /// The tool's own lists, which narrow the card's.
    pub(crate) own: Lists,
    /// The layers' lists, which narrow them too.
    pub(crate) layers: Arc<[Arc<Lists>]>,
    pub(crate) paths: Vec<Selector>,
    pub(crate) urls: Vec<Selector>,
    pub(crate) writes: bool,
}

/// Why a path or a URL is refused.
#[derive(Debug)]
struct Refusal {
    /// The pattern or list that decided; `None` if it is the argument's own form.
    span: Option<Span>,
    /// For the operator.
    why: &'static str,
    /// What the model can put right. It never depends on what is on the disk.
    advice: Option<&'static str>,
    /// Where the path's links lead, if that is what was refused.
    leads_to: Option<String>,
    /// Whether a list could not be consulted.
    is_error: bool,
}

impl Refusal {
    fn at(span: Option<Span>, why: &'static str) -> Self {
        Self { span, why, advice: None, leads_to: None, is_error: false }
    }

    fn of_error(list: Span, why: &'static str) -> Self {
        Self { is_error: true, ..Self::at(Some(list), why) }
    }

    fn of_form(why: &'static str) -> Self {
        Self { advice: Some(why), ..Self::at(None, why) }
    }

    fn into_cause(self, check: Check, selector: &Selector, subject: &str) -> Cause {
        let reason = match check {
            _ if self.is_error => reason::RULE_ERROR,
            Check::Hosts => reason::HOST_NOT_ALLOWED,
            _ => reason::PATH_NOT_ALLOWED,
        };
        let advice = self.advice.map(|advice| format!(": {advice}")).unwrap_or_default();
        let message = format!("{subject} in {} is not allowed{advice}.", quoted(&selector.name));
        let cause = Cause::deny(check, reason, self.span.unwrap_or(selector.span), message)
            .detail("argument", shown(&selector.name))
            .detail("why", self.why);
        match self.leads_to {
            Some(path) => cause.detail("leads to", shown(&path)),
            None => cause,
        }
    }
}

fn shown(text: &str) -> String {
    escape(&clip(text, SHOWN_BYTES)).into_owned()
}

impl ResourceRules {
    pub(crate) fn load(
        tool: &Node,
        card: &Arc<Lists>,
        args: &Schema,
        writes: bool,
        principal: &[Text],
        problems: &mut Problems,
    ) -> Self {
        let own = Lists::load(tool, principal, problems);
        let mut paths = Selector::load(tool, "paths", args, problems);
        let urls = Selector::load(tool, "urls", args, problems);
        for url in &urls {
            if let Some(path) = paths.iter().find(|path| path.name == url.name) {
                let message = format!("{} cannot be both a path and a URL", quoted(&url.name));
                let problem = Problem::error("invalid-value", url.span, message);
                problems.push(problem.also(path.span, "listed as a path here"));
            }
        }
        let allow = own.path_allow.as_ref().or(card.path_allow.as_ref());
        let is_implied = tool.get("paths").is_none() && urls.iter().all(|url| url.name != "path");
        if let Some(allow) = allow.filter(|_| is_implied) {
            paths.extend(Selector::implied_path(args, allow.key, problems));
        }
        own.report_ungoverned(!paths.is_empty(), !urls.is_empty(), problems);
        Self { card: Arc::clone(card), own, layers: Arc::default(), paths, urls, writes }
    }

    /// Every list that must agree: the card's, the tool's own, then the layers'.
    pub(crate) fn lists(&self) -> impl Iterator<Item = &Lists> {
        [&*self.card, &self.own].into_iter().chain(self.layers.iter().map(|lists| &**lists))
    }

    pub(crate) fn has_paths(&self) -> bool {
        !self.paths.is_empty()
    }

    pub(crate) fn has_urls(&self) -> bool {
        !self.urls.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.has_paths() && !self.has_urls()
    }

    /// Where the card says that this top-level argument is, or holds, a path or a URL.
    pub(crate) fn governs(&self, argument: &str) -> Option<Span> {
        let mut selectors = self.paths.iter().chain(&self.urls);
        selectors.find(|selector| selector.top() == argument).map(|selector| selector.span)
    }

    /// Checks every path in `args`, as written and where its links lead.
    pub(crate) fn check_paths(
        &self,
        root: &Root,
        filled: &FilledLists,
        args: &Json<'_>,
    ) -> Result<Vec<CheckedPath>, Box<Cause>> {
        let mut checked = Vec::new();
        for selector in &self.paths {
            let refuse = |refusal: Refusal, subject: &str| {
                refusal.into_cause(Check::Paths, selector, subject)
            };
            let found = selector.find(args);
            for (pointer, written) in
                found.map_err(|why| refuse(Refusal::of_form(why), "The value"))?
            {
                let resolved = self.judge_path(root, filled, written).map_err(|refusal| {
                    refuse(refusal, &format!("The path {}", quoted(written)))
                        .detail("path", shown(written))
                })?;
                checked.push(CheckedPath::new(&selector.name, pointer, written, resolved));
            }
        }
        Ok(checked)
    }

    /// Whether a call could name `path`; for handlers that walk a folder.
    pub(crate) fn allows_path(&self, root: &Root, filled: &FilledLists, path: &str) -> bool {
        self.judge_path(root, filled, path).is_ok()
    }

    fn judge_path(
        &self,
        root: &Root,
        filled: &FilledLists,
        written: &str,
    ) -> Result<PathBuf, Refusal> {
        let list = self.card.path_allow.as_ref().map(|list| list.key);
        let outside = |why| Refusal::at(list, why);
        // The disk is not touched for a path that the card refuses as it is written.
        let path = root.locate(written).map_err(|unfit| match unfit {
            Unfit::Form(why) => Refusal::of_form(why),
            Unfit::Outside => outside("it is outside the root"),
        })?;
        self.judge_name(filled, &path.name)?;
        let resolved = root.resolve(&path).map_err(outside)?;
        if resolved != path.name {
            self.judge_name(filled, &resolved)
                .map_err(|refusal| Refusal { leads_to: Some(resolved.clone()), ..refusal })?;
        }
        Ok(match resolved {
            name if name.is_empty() => ".".into(),
            // A handler may pass it on to a tool, so `./file:a` keeps its lead.
            name if scheme::is_url(&name) => format!("./{name}").into(),
            name => name.into(),
        })
    }

    /// Holds a normalised name, relative to the root, against every list.
    fn judge_name(&self, filled: &FilledLists, name: &str) -> Result<(), Refusal> {
        let denies = || self.lists().filter_map(|lists| lists.path_deny.as_ref());
        for deny in denies() {
            if let Some(pattern) = filled.ask(deny, |it| Some(it.first_match(name)?.span))? {
                return Err(Refusal::at(Some(pattern), "it matches `pathDeny`"));
            }
        }
        if self.card.path_allow.is_none() {
            return Err(Refusal::at(None, "the card has no `pathAllow`, so it grants no path"));
        }
        for allow in self.lists().filter_map(|lists| lists.path_allow.as_ref()) {
            if !filled.ask(allow, |it| it.matches(name))? {
                return Err(Refusal::at(Some(allow.key), "it matches nothing in `pathAllow`"));
            }
        }
        for deny in denies().filter(|_| self.writes) {
            if let Some(pattern) = filled.ask(deny, |it| Some(it.first_below(name)?.span))? {
                let why = "it is a write to a folder that holds what `pathDeny` denies";
                return Err(Refusal::at(Some(pattern), why));
            }
        }
        Ok(())
    }

    /// Checks every URL in `args` and, if all pass, replaces each with its parsed form.
    pub(crate) fn check_urls(
        &self,
        filled: &FilledLists,
        args: &mut Json<'_>,
    ) -> Result<Vec<CheckedUrl>, Box<Cause>> {
        let mut checked = Vec::new();
        for selector in &self.urls {
            let found = selector.find(args).map_err(|why| {
                Refusal::of_form(why).into_cause(Check::Hosts, selector, "The value")
            })?;
            for (pointer, written) in found {
                let (url, origin) = parse_url(written)
                    .map_err(|refusal| refusal.into_cause(Check::Hosts, selector, "The URL"))?;
                self.judge_url(filled, &url, &origin).map_err(|refusal| {
                    let subject = format!("The URL at {}", quoted(&origin.to_string()));
                    let cause = refusal.into_cause(Check::Hosts, selector, &subject);
                    cause.detail("host", shown(&origin.host))
                })?;
                checked.push(CheckedUrl::new(&selector.name, pointer, url.into(), origin.host));
            }
        }
        for url in &checked {
            selector::replace(args, url.pointer(), url.as_str());
        }
        Ok(checked)
    }

    /// Checks a URL that is not an argument, such as a redirect's.
    pub(crate) fn check_url(&self, filled: &FilledLists, url: &str) -> Option<CheckedUrl> {
        let (url, origin) = parse_url(url).ok()?;
        self.judge_url(filled, &url, &origin).ok()?;
        Some(CheckedUrl::new("", String::new(), url.into(), origin.host))
    }

    fn judge_url(&self, filled: &FilledLists, url: &Url, origin: &Origin) -> Result<(), Refusal> {
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Refusal::of_form("it has a user name or a password"));
        }
        if self.card.host_allow.is_none() {
            return Err(Refusal::at(None, "the card has no `hostAllow`, so it grants no host"));
        }
        for allow in self.lists().filter_map(|lists| lists.host_allow.as_ref()) {
            if !filled.has_host(allow, origin)? {
                let why = "no entry of `hostAllow` has its scheme, host and port";
                return Err(Refusal::at(Some(allow.key), why));
            }
        }
        Ok(())
    }
}

fn parse_url(written: &str) -> Result<(Url, Origin), Refusal> {
    let parsed = Url::parse(written).ok().and_then(|url| Origin::of(&url).map(|at| (url, at)));
    parsed.ok_or(Refusal::of_form("it must be a whole URL, such as `https://host/page`"))
}
