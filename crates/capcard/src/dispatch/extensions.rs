//! The host's own values, carried from a session's handle to its handlers and lookups.

use std::any::Any;
use std::sync::Arc;

/// At most one value of a type is in view: the last that was added.
#[derive(Clone, Default)]
pub(super) struct Extensions(Option<Arc<[Arc<dyn Any + Send + Sync>]>>);

impl Extensions {
    pub(super) fn with<T: Send + Sync + 'static>(&self, value: T) -> Self {
        let others = self.values().filter(|it| !it.is::<T>()).cloned();
        Self(Some(others.chain([Arc::new(value) as _]).collect()))
    }

    pub(super) fn get<T: 'static>(&self) -> Option<&T> {
        self.values().find_map(|it| it.downcast_ref())
    }

    fn values(&self) -> impl Iterator<Item = &Arc<dyn Any + Send + Sync>> {
        self.0.iter().flat_map(|values| values.iter())
    }
}
