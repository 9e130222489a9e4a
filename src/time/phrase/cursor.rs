//! A phrase as tokens, and a position in them that the grammar's rules move.

/// A run of letters, a run of digits, or one other character. Letters are in lower case.
#[derive(Debug)]
pub struct Token {
    pub text: String,
    /// No space comes before it.
    is_joined: bool,
}

pub fn tokens(text: &str) -> Vec<Token> {
    let is_letter = |c: char| c.is_alphabetic() || c == '\'';
    let mut all: Vec<Token> = Vec::new();
    let mut previous = ' ';
    for c in text.to_lowercase().replace('’', "'").replace(['–', '—'], "-").chars() {
        let continues = (is_letter(c) && is_letter(previous))
            || (c.is_ascii_digit() && previous.is_ascii_digit());
        match all.last_mut() {
            Some(last) if continues => last.text.push(c),
            _ if c.is_whitespace() => {}
            _ => all.push(Token { text: c.to_string(), is_joined: !previous.is_whitespace() }),
        }
        previous = c;
    }
    all
}

/// A method that finds nothing leaves the cursor where it was.
///
/// A pattern lists alternatives between bars, and each one's tokens between spaces, as in
/// `pm|p . m .`. The longest alternative that fits is taken.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    tokens: &'a [Token],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        Self { tokens, at: 0 }
    }

    pub fn is_at_start(&self) -> bool {
        self.at == 0
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.tokens.len()
    }

    /// Whether the next token follows with no space.
    pub fn is_joined(&self) -> bool {
        self.tokens.get(self.at).is_some_and(|token| token.is_joined)
    }

    /// Whether the token before the cursor is one of these.
    pub fn follows(&self, pattern: &str) -> bool {
        self.at.checked_sub(1).is_some_and(|at| Self { at, ..*self }.sees(pattern))
    }

    pub fn sees(&self, pattern: &str) -> bool {
        self.longest(pattern).is_some()
    }

    pub fn take(&mut self, pattern: &str) -> bool {
        self.need(pattern).is_some()
    }

    /// Like `take`, for use with `?`.
    pub fn need(&mut self, pattern: &str) -> Option<()> {
        self.at += self.longest(pattern)?;
        Some(())
    }

    /// Like `need`, if no space comes before it.
    pub fn need_joined(&mut self, pattern: &str) -> Option<()> {
        self.is_joined().then(|| self.need(pattern))?
    }

    /// The meaning of the longest pattern that fits.
    pub fn pick<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        let fitting = table.iter().filter_map(|(pattern, it)| Some((self.longest(pattern)?, *it)));
        let (length, meaning) = fitting.max_by_key(|(length, _)| *length)?;
        self.at += length;
        Some(meaning)
    }

    /// The place of the pattern that fits in `table`, counting from 1.
    pub fn position(&mut self, table: &[&str]) -> Option<u32> {
        self.pick(&table.iter().copied().zip(1..).collect::<Vec<_>>())
    }

    pub fn token(&mut self) -> Option<&'a str> {
        let token = self.tokens.get(self.at)?;
        self.at += 1;
        Some(&token.text)
    }

    /// A number that is written with this many digits.
    pub fn digits(&mut self, count: std::ops::RangeInclusive<usize>) -> Option<u32> {
        self.attempt(|cursor| cursor.token().filter(|it| count.contains(&it.len()))?.parse().ok())
    }

    /// Runs a rule, and goes back if it finds nothing.
    pub fn attempt<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = rule(&mut ahead)?;
        *self = ahead;
        Some(found)
    }

    /// One or more of what `rule` reads, between commas or `and`.
    pub fn list<T>(&mut self, rule: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut all = vec![self.attempt(&rule)?];
        let further = |cursor: &mut Self| cursor.need(",|and|, and|&").and_then(|()| rule(cursor));
        while let Some(next) = self.attempt(further) {
            all.push(next);
        }
        Some(all)
    }

    fn longest(&self, pattern: &str) -> Option<usize> {
        let fits = |alternative: &&str| {
            let mut rest = self.tokens.iter().skip(self.at);
            alternative.split(' ').all(|word| rest.next().is_some_and(|it| it.text == word))
        };
        pattern.split('|').filter(fits).map(|alternative| alternative.split(' ').count()).max()
    }
}
