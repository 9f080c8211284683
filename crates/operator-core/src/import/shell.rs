//! Splits a start-up script into commands and words. It knows the quoting of a shell, but not its control flow.

/// A part of a word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    /// `$NAME`, `${NAME}`, `${NAME[@]}` or `${NAME:-default}`.
    Variable {
        name: String,
        default: Option<String>,
        quoted: bool,
    },
    /// `$(script)`.
    Output(String),
    /// Any other expansion.
    Unknown,
}

pub type Word = Vec<Piece>;

#[derive(Debug, Default)]
pub struct Command {
    pub words: Vec<Word>,
    /// The first word is `NAME=` or `NAME+=`, and the others are the items of that array.
    pub is_array: bool,
    /// The file after `<`.
    pub input: Option<Word>,
    /// The lines after `<<`.
    pub document: Option<Word>,
    /// The file after `>` or `>>`.
    pub output: Option<Word>,
    pub appends: bool,
}

pub fn parse(script: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    let mut command = Command::default();
    let mut document_end = None;
    let mut rest = script;
    while let Some(first) = rest.chars().next() {
        match first {
            ' ' | '\t' | '\r' => rest = &rest[1..],
            '\\' if rest.starts_with("\\\n") => rest = &rest[2..],
            '#' => rest = &rest[rest.find('\n').unwrap_or(rest.len())..],
            '\n' if command.is_array => rest = &rest[1..],
            '\n' | ';' | '&' | '|' | '(' | ')' => {
                rest = &rest[1..];
                if let Some(end) = document_end.take_if(|_| first == '\n') {
                    command.document = Some(document(&mut rest, end));
                }
                commands.push(std::mem::take(&mut command));
            }
            '1' | '2' if rest[1..].starts_with('>') => {
                rest = rest[1..].trim_start_matches(['>', '&', ' ']);
                word(&mut rest, false);
            }
            '<' | '>' => {
                let after = rest.trim_start_matches(['<', '>', '&', '-']);
                let operator = &rest[..rest.len() - after.len()];
                rest = after.trim_start_matches(' ');
                let before = rest;
                let target = word(&mut rest, false);
                match operator {
                    "<" => command.input = Some(target),
                    "<<" | "<<-" => document_end = Some(&before[..before.len() - rest.len()]),
                    ">" | ">>" => {
                        command.output = Some(target);
                        command.appends = operator == ">>";
                    }
                    _ => {}
                }
            }
            _ => {
                let before = rest;
                command.words.push(word(&mut rest, false));
                if rest.starts_with('(') && before[..before.len() - rest.len()].ends_with('=') {
                    command.is_array = true;
                    rest = &rest[1..];
                }
            }
        }
    }
    commands.push(command);
    commands
}

/// Takes the lines up to the one that is `end`. If that word is quoted, they are not expanded.
fn document(rest: &mut &str, end: &str) -> Word {
    let bare = end.trim_matches(['"', '\'']);
    let lines = rest.split_inclusive('\n').take_while(|line| line.trim() != bare);
    let (mut body, after) = rest.split_at(lines.map(str::len).sum());
    *rest = after.split_once('\n').map_or("", |(_, after)| after);
    if bare == end { word(&mut body, true) } else { vec![Piece::Text(body.into())] }
}

/// Takes one word, or with `is_document` all that is left.
fn word(rest: &mut &str, is_document: bool) -> Word {
    let mut pieces = Vec::new();
    let mut text = String::new();
    let mut quoted = is_document;
    while let Some(first) = rest.chars().next() {
        if !quoted && " \t\r\n;&|()<>".contains(first) {
            break;
        }
        *rest = &rest[first.len_utf8()..];
        match first {
            '"' if !is_document => quoted = !quoted,
            '\'' if !quoted => text += until(rest, '\''),
            '\\' if !quoted || rest.starts_with(['$', '"', '\\', '`', '\n']) => {
                let mut after = rest.chars();
                text.extend(after.next().filter(|escaped| *escaped != '\n'));
                *rest = after.as_str();
            }
            '`' | '$' => {
                let piece = match first {
                    '`' => Piece::Output(until(rest, '`').into()),
                    _ => expansion(rest, quoted),
                };
                pieces.extend((!text.is_empty()).then(|| Piece::Text(std::mem::take(&mut text))));
                pieces.push(piece);
            }
            _ => text.push(first),
        }
    }
    pieces.extend((!text.is_empty() || pieces.is_empty()).then_some(Piece::Text(text)));
    pieces
}

fn until<'a>(rest: &mut &'a str, end: char) -> &'a str {
    let (inside, after) = rest.split_once(end).unwrap_or((rest, ""));
    *rest = after;
    inside
}

/// Takes what follows a dollar sign.
fn expansion(rest: &mut &str, quoted: bool) -> Piece {
    if let Some(script) = bracketed(rest, '(', ')') {
        return Piece::Output(script.into());
    }
    let mut braced = bracketed(rest, '{', '}');
    let source = braced.as_mut().unwrap_or(rest);
    let is_of_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let after = source.strip_prefix('@').unwrap_or_else(|| source.trim_start_matches(is_of_name));
    let name = source[..source.len() - after.len()].to_owned();
    *source = after;
    match braced {
        None if name.is_empty() => Piece::Text("$".into()),
        None | Some("" | "[@]") => Piece::Variable { name, default: None, quoted },
        Some(modifier) => match modifier.strip_prefix(":-").filter(|text| !text.contains('$')) {
            Some(default) => Piece::Variable { name, default: Some(default.into()), quoted },
            None => Piece::Unknown,
        },
    }
}

fn bracketed<'a>(rest: &mut &'a str, open: char, close: char) -> Option<&'a str> {
    let after = rest.strip_prefix(open)?;
    let mut depth = 1;
    let end = after.find(|letter| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0
    });
    *rest = end.map_or("", |end| &after[end + 1..]);
    Some(&after[..end.unwrap_or(after.len())])
}
