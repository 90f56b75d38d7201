//! A loaded card's trees, from which a changed card compiles with every place where it was.

use std::sync::Arc;

use super::files::{File, Files};
use crate::card::policy::Policy;
use crate::syntax::{Node, Problems};
use crate::{Card, Limits};

#[derive(Clone)]
pub(crate) struct Trees(Files);

impl Trees {
    pub(crate) fn of(policy: &Policy) -> Option<Self> {
        let (mut cards, mut definitions) = (Vec::new(), Vec::new());
        for source in policy.sources.shared() {
            let tree = source.tree(&mut Problems::default())?;
            let file = |is_imposed| File { source: Arc::clone(source), tree, is_imposed };
            match policy.files.iter().enumerate().find(|(_, it)| it.name.span.file == source.file) {
                Some((position, card)) => cards.push((position, file(card.is_imposed))),
                None => definitions.push(file(false)),
            }
        }
        cards.sort_by_key(|&(position, _)| position);
        let cards = cards.into_iter().map(|(_, file)| file).collect();
        let sources = policy.sources.clone();
        Some(Self(Files { sources, cards, definitions, lacks_definitions: false }))
    }

    /// The tree of the file with `tools`, then each layer's.
    pub(crate) fn cards(&self) -> impl Iterator<Item = &Node> {
        self.0.cards.iter().map(|file| &file.tree)
    }

    pub(crate) fn cards_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.0.cards.iter_mut().map(|file| &mut file.tree)
    }

    pub(crate) fn compile(&self, limits: &Limits) -> Option<Card> {
        super::policy(&self.0, limits, &mut Problems::default()).map(|it| Card(Arc::new(it)))
    }
}
