//! The cards and commands in the manual. Its Rust examples are doctests.

use std::fs;

use capcard::Card;
use capcard_tests::{binary, fences, pages, repository};

#[test]
fn every_card_in_the_manual_loads() {
    let mut cards = 0;
    // These have tests of their own, since not every card on them loads alone.
    let tested_apart = ["docs/lints.md", "docs/tutorial.md"];
    for page in pages().iter().filter(|page| !tested_apart.contains(&page.as_str())) {
        let mut loader = Card::loader();
        for (language, text) in fences(page) {
            // A first line such as `# company.yaml` names a file that later cards may use.
            let name = text
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("# ").or(line.strip_prefix("// ")));
            let name = name.filter(|name| name.ends_with(&language) && !name.contains(' '));
            if let Some(name) = name {
                loader = loader.file(name, &*text);
            }
            let has = |key| {
                text.lines().any(|line| {
                    let top =
                        line.strip_prefix("  ").filter(|_| language != "yaml").unwrap_or(line);
                    top.trim_start_matches(['{', '"']).starts_with(key)
                })
            };
            if ["json", "jsonc", "yaml"].contains(&language.as_str())
                && has("name")
                && (has("tools") || name.is_some())
            {
                let name = name.map_or_else(|| format!("card.{language}"), str::to_owned);
                loader.clone().name(name).parse(&text).unwrap();
                cards += 1;
            }
        }
    }
    assert!(cards >= 3);
}

/// Runs each `$ command` of a page's `console` fences, and compares all that it prints.
fn transcripts_hold(page: &str) {
    let folder = binary("capcard").parent().unwrap().to_owned();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let fences = fences(page).into_iter().filter(|(language, _)| language == "console");
    let sessions: Vec<_> = fences.map(|(_, text)| format!("\n{text}")).collect();
    assert!(!sessions.is_empty());
    for example in sessions.iter().flat_map(|session| session.split("\n$ ").skip(1)) {
        let joined = example.replace("\\\n", "");
        let (command, printed) = joined.split_once('\n').unwrap_or((&joined, ""));
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", &path);
        let done = shell.current_dir(repository("")).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&done.stdout).trim_end(),
            printed.trim_end(),
            "{command}"
        );
    }
}

#[cfg(unix)]
#[test]
fn commands_print_what_the_manual_shows() {
    ["README.md", "docs/command.md"].into_iter().for_each(transcripts_hold);
}

/// The name by which a link reaches each heading of a page.
fn anchors(text: &str) -> Vec<String> {
    let prose = text.split("\n```").step_by(2).flat_map(str::lines);
    let headings = prose.filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && it != '-' && it != '_', "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(repository(&page)).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|it| !it.contains([':', ' ', '`', '\n'])) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let here = repository(&page);
            let there = if file.is_empty() { here } else { here.parent().unwrap().join(file) };
            assert!(there.exists(), "{page} links to {target}");
            if !anchor.is_empty() {
                let anchors = anchors(&fs::read_to_string(there).unwrap());
                assert!(anchors.iter().any(|it| it == anchor), "{page} links to {target}");
            }
        }
    }
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let (_, tables) = readme.split_once("## Manual").unwrap();
    for page in pages().iter().filter(|page| *page != "README.md") {
        assert!(tables.contains(&format!("]({page})")), "{page} is not listed");
    }
}
