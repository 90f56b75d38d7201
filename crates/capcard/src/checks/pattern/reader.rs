//! Reads the small pieces that both dialects have.

/// What is left of a pattern. A method that finds nothing leaves it as it was.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub(super) &'a str);

impl<'a> Reader<'a> {
    pub(super) fn next(&mut self) -> Option<char> {
        self.next_if(|_| true)
    }

    pub(super) fn next_if(&mut self, test: impl FnOnce(char) -> bool) -> Option<char> {
        let mut characters = self.0.chars();
        let next = characters.next().filter(|&next| test(next))?;
        self.0 = characters.as_str();
        Some(next)
    }

    pub(super) fn skip(&mut self, start: &str) -> bool {
        self.0.strip_prefix(start).map(|rest| self.0 = rest).is_some()
    }

    /// The text before `end`, which is skipped too.
    pub(super) fn until(&mut self, end: &str) -> Option<&'a str> {
        let before;
        (before, self.0) = self.0.split_once(end)?;
        Some(before)
    }

    /// Runs `read`, and goes back if it finds nothing.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }

    /// A number of `fewest` to `most` digits. One that is too large is `u32::MAX`.
    pub(super) fn number(&mut self, radix: u32, fewest: usize, most: usize) -> Option<u32> {
        let count = self.0.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let digits;
        (digits, self.0) = self.0.split_at_checked(count).filter(|_| count >= fewest)?;
        Some(u32::from_str_radix(digits, radix).unwrap_or(u32::MAX))
    }

    /// A code point in hexadecimal, between braces.
    pub(super) fn code_in_braces(&mut self) -> Option<u32> {
        self.attempt(|it| {
            let code = it.skip("{").then(|| it.number(16, 1, usize::MAX))??;
            (it.skip("}") && code <= char::MAX.into()).then_some(code)
        })
    }

    /// The rest of `{2}`, `{2,}` or `{2,5}`, as the least and the most.
    pub(super) fn counts(
        &mut self,
        number: impl Fn(&mut Self) -> Option<u32>,
    ) -> Option<(u32, Option<u32>)> {
        self.attempt(|it| {
            let least = number(it)?;
            let most = if it.skip(",") { it.attempt(&number) } else { Some(least) };
            it.skip("}").then_some((least, most))
        })
    }

    /// Skips a `-` that is between two members of a class.
    pub(super) fn skip_range_dash(&mut self) -> bool {
        !self.0.starts_with("-]") && self.skip("-")
    }
}
