//! One part of a long list.

/// Some items of a list, and where the list goes on.
#[derive(Debug, Clone)]
pub struct Page<T> {
    items: Vec<T>,
    next: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn new(items: Vec<T>, next: Option<String>) -> Self {
        Self { items, next }
    }

    /// The items, in the list's order.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The cursor to give to the query's `after`, unless the list ends here. The work for one page
    /// is bounded, so a page that is short or empty may still have a next one.
    pub fn next(&self) -> Option<&str> {
        self.next.as_deref()
    }
}

impl<T> IntoIterator for Page<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter()
    }
}
