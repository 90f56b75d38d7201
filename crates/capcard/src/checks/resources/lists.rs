//! The `pathAllow`, `pathDeny` and `hostAllow` of one file or of one tool.

use super::glob::Sense;
use super::hosts::HostList;
use super::paths::PathList;
use crate::syntax::{Node, Problem, Problems, Text};

/// Each is `None` if its key is absent.
#[derive(Debug, Default)]
pub(crate) struct Lists {
    pub(crate) path_allow: Option<PathList>,
    pub(crate) path_deny: Option<PathList>,
    pub(crate) host_allow: Option<HostList>,
}

impl Lists {
    /// `principal` is that of the file which the lists are in.
    pub(crate) fn load(node: &Node, principal: &[Text], problems: &mut Problems) -> Self {
        let mut paths = |key, sense| {
            let patterns = node.texts(key, problems)?;
            Some(PathList::new(node.key_span(key), patterns, sense, principal, problems))
        };
        let path_allow = paths("pathAllow", Sense::Allow);
        let path_deny = paths("pathDeny", Sense::Deny);
        let hosts = node.texts("hostAllow", problems);
        let host_allow = hosts.map(|patterns| {
            HostList::new(node.key_span("hostAllow"), patterns, principal, problems)
        });
        Self { path_allow, path_deny, host_allow }
    }

    /// Reports each list that has no argument to govern.
    pub(crate) fn report_ungoverned(
        &self,
        any_paths: bool,
        any_urls: bool,
        problems: &mut Problems,
    ) {
        let mut report = |key: &str, span, help: &str| {
            let message = format!("`{key}` governs no argument");
            problems.push(Problem::error("ungoverned-list", span, message).help(help));
        };
        let name_paths = "name the arguments that hold paths in the tool's `paths`";
        if let Some(list) = self.path_allow.as_ref().filter(|_| !any_paths) {
            report("pathAllow", list.key, name_paths);
        }
        if let Some(list) = self.path_deny.as_ref().filter(|_| !any_paths) {
            let help = match self.path_allow {
                Some(_) => name_paths.to_owned(),
                None => {
                    format!("give the card a `pathAllow` (`**` is every path), and {name_paths}")
                }
            };
            report("pathDeny", list.key, &help);
        }
        if let Some(list) = self.host_allow.as_ref().filter(|_| !any_urls) {
            report("hostAllow", list.key, "name the arguments that hold URLs in the tool's `urls`");
        }
    }
}
