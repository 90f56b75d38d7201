//! What the language server does for one keystroke, without the protocol.

use std::hint::black_box;
use std::path::Path;

use capcard::internal::Workspace;

use super::{Bench, Unit, row};
use crate::Result;
use crate::timing::{Job, medians};

pub(super) fn edit(bench: Bench) -> Result<()> {
    let card = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../cards/github/team.yaml");
    let saved = std::fs::read_to_string(&card)?;
    // Its base and its definitions are read from the disk each time, as they are in the server.
    let job = |text: String, loads: bool| -> Job<'_> {
        let (mut workspace, card) = (Workspace::default(), &card);
        Box::new(move || {
            workspace.set(card, text.clone());
            let found = workspace.diagnostics(card);
            assert_eq!(found.iter().all(|it| it.code() != "unknown-name"), loads);
            assert!(found.iter().all(|it| it.code() != "missing-file"));
            black_box(workspace.files_of(card));
        })
    };
    let jobs = vec![job(saved.replace("args.method", "args.meth"), false), job(saved, true)];
    let times = medians(jobs, bench.time());
    let what = "edit to diagnostics, GitHub card";
    row(what, ["misspelt", "sound"], Unit::Nanoseconds, [times[0], times[1]]);
    Ok(())
}
