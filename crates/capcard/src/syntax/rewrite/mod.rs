//! Turns edits of values into edits of text, which leave the rest as it was written.
//!
//! Each edit can be written in a few ways, the most faithful first. One is taken only if the new
//! text parses to the tree that was meant.

mod layout;
mod scalar;
mod splice;
mod target;

use super::{Edit, Problems, Source};
use layout::Layout;
use splice::Splice;
use target::Target;

/// The changes to the text of `source`, in order. `None` if no way of writing them is right.
pub(super) fn splices(source: &Source, edits: &[&Edit]) -> Option<Vec<Splice>> {
    let tree = source.tree(&mut Problems::default())?;
    let targets: Vec<_> = edits.iter().map(|it| Target::find(&tree, it)).collect::<Option<_>>()?;
    let meant = target::edited(&tree, &targets);
    let layout = Layout { source, is_yaml: source.is_yaml(), targets: &targets };
    let ways: Vec<_> = targets.iter().map(|target| layout.ways(target)).collect();
    let name = if layout.is_yaml { "card.yaml" } else { "card.json" };
    (0..ways.iter().map(Vec::len).max()?).find_map(|attempt| {
        let chosen = ways.iter().filter_map(|ways| ways.get(attempt).or(ways.last()));
        let splices = splice::joined(chosen.flatten().cloned().collect())?;
        let text = splice::applied(&source.text, &splices)?;
        let mut problems = Problems::default();
        let written = Source::new(name.to_owned(), None, &text).tree(&mut problems)?;
        (problems.count() == 0 && written.to_json().to_value() == meant).then_some(splices)
    })
}
