//! Parses HCL 1, the language of Vault's configuration, and JSON, as leniently as Vault does. It
//! also writes strings and blocks.
//!
//! The crates for HCL parse version 2, which refuses much that Vault accepts: commas between
//! settings, several settings on a line, quoted names, a name that is set twice, and arbitrary text
//! inside `${ }`.

use std::collections::BTreeMap;

/// Bounds the parser's recursion. Vault's own settings are nested at most 8 levels deep.
const DEPTH_LIMIT: usize = 32;

/// A setting or a block, such as `ui = true` or `listener "tcp" { }`.
pub struct Item<'a> {
    /// Its name and then its labels, each with any quotes.
    pub keys: Vec<&'a str>,
    pub value: Value<'a>,
    /// The value as it was written.
    pub written: &'a str,
    /// All of the item, with the comments above it and the rest of its last line.
    pub lines: &'a str,
}

pub enum Value<'a> {
    Literal(&'a str),
    List(Vec<Value<'a>>),
    Object(Vec<Item<'a>>),
}

impl<'a> Item<'a> {
    /// The item's name in lower case, since Vault ignores the case of most names.
    pub fn name(&self) -> String {
        self.keys.first().map(|key| unquoted(key).to_lowercase()).unwrap_or_default()
    }

    /// The type of a block, in lower case.
    pub fn label(&self) -> Option<String> {
        self.keys.get(1).map(|key| unquoted(key).to_lowercase())
    }

    /// The settings of a block.
    pub fn body(&self) -> &[Item<'a>] {
        match &self.value {
            Value::Object(items) => items,
            _ => &[],
        }
    }

    /// A setting of this block. If the name is set several times, the last counts, as in Vault.
    pub fn get(&self, name: &str) -> Option<&Item<'a>> {
        self.body().iter().rfind(|item| item.name() == name)
    }

    pub fn text(&self) -> String {
        unquoted(self.written)
    }

    /// Whether Vault would read the value as true. It accepts a boolean, a number or a string.
    pub fn is_true(&self) -> bool {
        let text = self.text().to_lowercase();
        text == "true" || text == "t" || text.parse::<f64>().is_ok_and(|number| number != 0.0)
    }
}

/// Returns the items of a file, and the comments after the last item.
///
/// An error is a phrase that completes the sentence "vault.hcl ...". It never quotes the file,
/// because the faulty line may hold a credential.
pub fn parse(source: &str) -> Result<(Vec<Item<'_>>, &str), String> {
    let mut parser = Parser { source, at: 0, is_json: is_json(source), depth: 0 };
    let items = parser.file().ok_or_else(|| {
        let line = source[..parser.at.min(source.trim_end().len())].matches('\n').count() + 1;
        match (parser.depth > DEPTH_LIMIT, parser.is_json) {
            (true, _) => format!("is nested more than {DEPTH_LIMIT} levels deep at line {line}"),
            (false, true) => format!("is not valid JSON at line {line}"),
            (false, false) => format!("is not valid HCL at line {line}"),
        }
    })?;
    let used: usize = items.iter().map(|item| item.lines.len()).sum();
    Ok((items, if parser.is_json { "" } else { &source[used..] }))
}

/// Vault tells the language by the first character, and not by the file's name.
pub fn is_json(source: &str) -> bool {
    source.trim_start().starts_with('{')
}

/// Writes `text` as an HCL string. `${` is escaped, because after it Vault's parser would not
/// recognise the closing quote.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace("${", "\\u0024{")
}

/// Writes a block. The values in `settings` must be HCL already, with strings [`quoted`].
pub fn block(head: &str, settings: &BTreeMap<String, String>) -> String {
    let line = |(name, value): (&String, &String)| match is_word(name) {
        true => format!("  {name} = {value}\n"),
        false => format!("  {} = {value}\n", quoted(name)),
    };
    format!("{head} {{\n{}}}", settings.iter().map(line).collect::<String>())
}

/// Whether `text` can be a name without quotes.
pub fn is_word(text: &str) -> bool {
    !text.is_empty() && word(text) == text && !["true", "false"].contains(&text)
}

/// The name at the start of `text`, which is empty if there is none.
fn word(text: &str) -> &str {
    if !text.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        return "";
    }
    let end = text.find(|next: char| !next.is_alphanumeric() && !"_-.".contains(next));
    &text[..end.unwrap_or(text.len())]
}

/// Removes the quotes, well enough to compare a name or a boolean. It is not used for values that
/// are passed on, which keep their original spelling.
pub fn unquoted(written: &str) -> String {
    serde_json::from_str(written).unwrap_or_else(|_| written.trim_matches('"').to_owned())
}

/// A recursive-descent parser. Each method returns `None` on a syntax error, and leaves `at` near
/// the error.
struct Parser<'a> {
    source: &'a str,
    at: usize,
    is_json: bool,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn file(&mut self) -> Option<Vec<Item<'a>>> {
        if !self.is_json {
            return self.items("");
        }
        self.skip_blank()?;
        let Value::Object(items) = self.value()? else { return None };
        self.skip_blank()?;
        self.rest().is_empty().then_some(items)
    }

    /// Reads up to and including `end`, or to the end of the file if that is empty.
    fn items(&mut self, end: &str) -> Option<Vec<Item<'a>>> {
        let mut items = Vec::new();
        loop {
            let start = self.at;
            self.skip_blank()?;
            if if end.is_empty() { self.rest().is_empty() } else { self.take(end) } {
                return Some(items);
            }
            let keys = self.keys()?;
            let value_start = self.at;
            let value = self.value()?;
            let written = &self.source[value_start..self.at];
            self.finish_line()?;
            items.push(Item { keys, value, written, lines: &self.source[start..self.at] });
        }
    }

    /// Reads up to the start of the value.
    fn keys(&mut self) -> Option<Vec<&'a str>> {
        let mut keys = Vec::new();
        loop {
            keys.push(match word(self.rest()) {
                "" => self.string()?,
                name => self.advance(name.len()),
            });
            self.skip_blank()?;
            if keys.len() == 1 && self.take(if self.is_json { ":" } else { "=" }) {
                return self.skip_blank().map(|()| keys);
            }
            if !self.is_json && self.rest().starts_with('{') {
                return Some(keys);
            }
        }
    }

    /// Reads the comma that may follow an item, and the rest of the line unless another item stands there.
    fn finish_line(&mut self) -> Option<()> {
        let value_end = self.at;
        self.skip_blank()?;
        if !self.take(",") {
            self.at = value_end;
        }
        let mut rest = self.rest().trim_start_matches([' ', '\t']);
        while let Some((_, after)) = rest.strip_prefix("/*").and_then(|text| text.split_once("*/"))
        {
            rest = after.trim_start_matches([' ', '\t']);
        }
        let is_over = ["\n", "#", "//"].iter().any(|start| rest.starts_with(start));
        if is_over && !self.source[..self.at].ends_with('\n') {
            self.at = self.source.len() - rest.len();
            self.line();
        }
        Some(())
    }

    fn value(&mut self) -> Option<Value<'a>> {
        let is_list = self.take("[");
        if !is_list && !self.take("{") {
            return self.literal().map(Value::Literal);
        }
        self.depth += 1;
        let value = match (self.depth > DEPTH_LIMIT, is_list) {
            (true, _) => return None,
            (false, true) => Value::List(self.list()?),
            (false, false) => Value::Object(self.items("}")?),
        };
        self.depth -= 1;
        Some(value)
    }

    fn list(&mut self) -> Option<Vec<Value<'a>>> {
        let mut values = Vec::new();
        let mut needs_comma = false;
        loop {
            self.skip_blank()?;
            if self.take("]") {
                return Some(values);
            } else if self.take(",") {
                needs_comma = false;
            } else if needs_comma {
                return None;
            } else {
                let value = self.value()?;
                needs_comma = !self.is_json && !matches!(value, Value::List(_));
                values.push(value);
            }
        }
    }

    fn literal(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        match word(rest) {
            switch @ ("true" | "false") => Some(self.advance(switch.len())),
            null @ "null" if self.is_json => Some(self.advance(null.len())),
            _ if rest.starts_with('"') => self.string(),
            _ if rest.starts_with("<<") && !self.is_json => self.heredoc(),
            _ => self.number(),
        }
    }

    /// Reads a number. One with a unit, such as `24h`, is refused, because Vault would take the
    /// unit for the name of the next setting.
    fn number(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let end = rest.find(|next: char| !next.is_alphanumeric() && !"+-.".contains(next));
        let number = &rest[..end.unwrap_or(rest.len())];
        let digits = number.strip_prefix('-').unwrap_or(number).to_lowercase();
        let is_valid = match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).is_ok(),
            None => {
                digits.starts_with(|first: char| first.is_ascii_digit() || first == '.')
                    && digits.parse::<f64>().is_ok()
            }
        };
        is_valid.then(|| self.advance(number.len()))
    }

    /// In HCL, neither a quote nor a new line ends a string inside `${ }`.
    fn string(&mut self) -> Option<&'a str> {
        let inner = self.rest().strip_prefix('"')?.as_bytes();
        let (mut index, mut braces) = (0, 0_usize);
        loop {
            match (inner.get(index)?, braces) {
                (b'"', 0) => return Some(self.advance(index + 2)),
                (b'\n', 0) => return None,
                (b'$', 0) if !self.is_json && inner.get(index + 1) == Some(&b'{') => {
                    (index, braces) = (index + 1, 1);
                }
                (b'{', 1..) => braces += 1,
                (b'}', 1..) => braces -= 1,
                (b'\\', _) => {
                    index += 1;
                    inner.get(index).filter(|escape| b"abfnrtv\\\"xuU01234567".contains(escape))?;
                }
                _ => {}
            }
            index += 1;
        }
    }

    /// Reads a `<<END` string, including the newline after the closing `END`, without which Vault
    /// would not see it as closed.
    fn heredoc(&mut self) -> Option<&'a str> {
        let mut lines = self.rest().split_inclusive('\n');
        let first = lines.next()?;
        let anchor = first.strip_suffix('\n')?.strip_prefix("<<")?;
        let anchor = anchor.strip_prefix('-').unwrap_or(anchor);
        if anchor.is_empty() || !anchor.chars().all(|next| next.is_alphanumeric() || next == '_') {
            return None;
        }
        let mut length = first.len();
        lines.find(|line| {
            length += line.len();
            line.trim_start().strip_suffix('\n') == Some(anchor)
        })?;
        Some(self.advance(length))
    }

    fn skip_blank(&mut self) -> Option<()> {
        loop {
            let rest = self.rest().trim_start_matches([' ', '\t', '\n', '\r']);
            self.at = self.source.len() - rest.len();
            if rest.starts_with('#') || rest.starts_with("//") {
                self.line();
            } else if let Some(comment) = rest.strip_prefix("/*") {
                self.advance("/*".len() + comment.find("*/")? + "*/".len());
            } else {
                return Some(());
            }
        }
    }

    fn line(&mut self) {
        self.advance(self.rest().split_inclusive('\n').next().map_or(0, str::len));
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let passed = &self.rest()[..bytes];
        self.at += bytes;
        passed
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }
}
