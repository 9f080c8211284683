//! Finds the secrets that a Vault Agent template reads.

/// What a template's calls of `secret` come to.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// The literal paths that are read. A call with further arguments is a write, and is left out.
    pub paths: Vec<String>,
    /// Some path is computed, or the template does not parse.
    pub incomplete: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    Text(String),
    Open,
    /// Whatever ends a call: a parenthesis, a pipe or the action's end.
    End,
}

pub fn reads(template: &str, left: &str, right: &str) -> Reads {
    let (mut reads, mut rest) = (Reads::default(), template);
    while let Some((_, inside)) = rest.split_once(left) {
        let Some((tokens, after)) = action(inside, right) else {
            reads.incomplete = true;
            break;
        };
        rest = after;
        for (at, _) in tokens.iter().enumerate().filter(|(_, it)| **it == Token::Word("secret")) {
            match &tokens[at + 1..] {
                [Token::Text(path), Token::End, ..] => reads.paths.push(path.clone()),
                [Token::Text(_), ..] => {}
                _ => reads.incomplete = true,
            }
        }
    }
    reads
}

/// The tokens up to the delimiter `right`, and the text after it.
fn action<'a>(mut rest: &'a str, right: &str) -> Option<(Vec<Token<'a>>, &'a str)> {
    let mut tokens = Vec::new();
    loop {
        if let Some(after) = rest.strip_prefix(right) {
            tokens.push(Token::End);
            return Some((tokens, after));
        }
        let first = rest.chars().next()?;
        let after = &rest[first.len_utf8()..];
        let (token, next) = match first {
            '/' if after.starts_with('*') => (None, after.split_once("*/")?.1),
            '`' => {
                after.split_once('`').map(|(text, next)| (Some(Token::Text(text.into())), next))?
            }
            '"' | '\'' => {
                quoted(after, first).map(|(text, next)| (Some(Token::Text(text)), next))?
            }
            '(' => (Some(Token::Open), after),
            ')' | '|' => (Some(Token::End), after),
            _ if in_word(first) => {
                let ends = |(at, c): &(usize, char)| !in_word(*c) || rest[*at..].starts_with(right);
                let end = rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at);
                (Some(Token::Word(&rest[..end])), &rest[end..])
            }
            _ => (None, after),
        };
        tokens.extend(token);
        rest = next;
    }
}

fn in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$')
}

fn quoted(rest: &str, quote: char) -> Option<(String, &str)> {
    let (mut text, mut chars) = (String::new(), rest.chars());
    loop {
        match chars.next()? {
            '\\' => text.push(chars.next()?),
            c if c == quote => return Some((text, chars.as_str())),
            c => text.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_literal_reads_inside_actions_count() {
        let cases: &[(&str, &[&str], bool)] = &[
            (r#"{{- with secret "kv/a" -}}{{ .Data.secret }}{{- end }}"#, &["kv/a"], false),
            ("{{ (secret `kv/a`).Data }}{{secret `kv/b`|toJSON}}", &["kv/a", "kv/b"], false),
            (r#"{{ $secret := secret "kv/a" }}{{ $secret }}"#, &["kv/a"], false),
            (r#"{{ with secret "pki/issue/a" "common_name=b" }}"#, &[], false),
            (r#"{{ with secret "pki/issue/a" (printf "a=%s" .) }}"#, &[], false),
            (r#"secret "kv/a" {{/* secret "kv/b" }} */}}{{ "}} secret \"kv/c\"" }}"#, &[], false),
            (r#"{{ range secrets "kv/" }}{{ with secret (printf "kv/%s" .) }}"#, &[], true),
            (r#"{{ "kv/a" | secret }}"#, &[], true),
            (r#"{{ secret "kv/a" }}{{ secret "kv/b"#, &["kv/a"], true),
        ];
        for (template, paths, incomplete) in cases {
            let found = reads(template, "{{", "}}");
            assert_eq!(found.paths, *paths, "{template}");
            assert_eq!(found.incomplete, *incomplete, "{template}");
        }
    }

    proptest! {
        #[test]
        fn any_text_with_any_delimiters_ends_and_invents_no_path(
            text in r#"(\{\{|\}\}|secret| |"|`|'|/\*|\*/|\(|\)|\||é|a|-){0,30}"#,
            left in r"\{\{|é|a|\(",
            right in r#"\}\}|é|a|""#,
        ) {
            for path in reads(&text, &left, &right).paths {
                prop_assert!(text.contains(&path));
            }
        }

        #[test]
        fn every_literal_read_is_found_in_order(
            calls in prop::collection::vec(("[a-z/}é-]{1,12}", "[a-z \"\n]{0,8}", any::<bool>(), any::<bool>()), 0..5),
            (left, right) in prop::sample::select(vec![("{{", "}}"), ("[[", "]]"), ("<%", "%>")]),
        ) {
            let (mut template, mut paths) = (String::new(), Vec::new());
            for (path, filler, raw, write) in calls {
                let (quote, more) = (if raw { '`' } else { '"' }, if write { " \"k=v\"" } else { "" });
                template += &format!("{filler}{left}- with secret {quote}{path}{quote}{more} -{right}");
                paths.extend((!write).then_some(path));
            }
            prop_assert_eq!(reads(&template, left, right), Reads { paths, incomplete: false });
        }
    }
}
