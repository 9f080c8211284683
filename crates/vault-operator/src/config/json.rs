//! Writes a configuration that was given as JSON in HCL, so that our own blocks can follow it in one file.

use std::collections::HashMap;

use super::syntax::{self, Item, Value};

/// A name is repeated for each block beneath it, so a small file could grow without this.
const SIZE_LIMIT: usize = 128 << 10;

/// An error completes the sentence "vault.hcl ...".
pub fn to_hcl(source: &str) -> Result<String, String> {
    let mut hcl = String::new();
    write_items(&mut hcl, &syntax::parse(source)?.0)?;
    Ok(hcl)
}

fn write_items(hcl: &mut String, items: &[Item]) -> Result<(), String> {
    // Of two values of one name Vault takes the last in JSON, and refuses both in HCL.
    let last: HashMap<_, _> = items.iter().zip(0..).map(|(item, at)| (&item.keys, at)).collect();
    for (item, at) in items.iter().zip(0..) {
        if is_block(&item.value) || last.get(&item.keys) == Some(&at) {
            write_item(hcl, &key(item), &item.value)?;
        }
    }
    Ok(())
}

/// As in Vault, a list of objects is one block for each, and an object of objects gives them labels.
fn write_item(hcl: &mut String, keys: &str, value: &Value) -> Result<(), String> {
    if hcl.len() + keys.len() > SIZE_LIMIT {
        return Err("is larger than 128 KiB when it is written as HCL".into());
    }
    match value {
        Value::List(blocks) if is_block(value) => {
            blocks.iter().try_for_each(|block| write_item(hcl, keys, block))
        }
        Value::Object(items) if are_objects(items.iter().map(|item| &item.value)) => items
            .iter()
            .try_for_each(|item| write_item(hcl, &format!("{keys} {}", key(item)), &item.value)),
        _ => {
            hcl.push_str(keys);
            hcl.push_str(if is_block(value) { " " } else { " = " });
            write_value(hcl, value)?;
            hcl.push('\n');
            Ok(())
        }
    }
}

fn write_value(hcl: &mut String, value: &Value) -> Result<(), String> {
    match value {
        Value::Literal("null") => hcl.push_str("\"\""),
        Value::Literal(written) => hcl.push_str(&literal(written)),
        Value::List(values) => {
            hcl.push('[');
            for value in values {
                write_value(hcl, value)?;
                hcl.push(',');
            }
            hcl.push(']');
        }
        Value::Object(items) => {
            hcl.push_str("{\n");
            write_items(hcl, items)?;
            hcl.push('}');
        }
    }
    Ok(())
}

fn is_block(value: &Value) -> bool {
    match value {
        Value::Object(_) => true,
        Value::List(values) => are_objects(values.iter()),
        Value::Literal(_) => false,
    }
}

fn are_objects<'a>(mut values: impl ExactSizeIterator<Item = &'a Value<'a>>) -> bool {
    values.len() > 0 && values.all(|value| matches!(value, Value::Object(_)))
}

/// Vault's log warns of a name that it does not know only if that has no quotes.
fn key(item: &Item) -> String {
    let written = item.keys.concat();
    let bare = written.trim_matches('"');
    if syntax::is_word(bare) { bare.to_owned() } else { literal(&written) }
}

/// The escapes are the same in both languages, but only HCL gives `${` a meaning.
fn literal(written: &str) -> String {
    written.replace("${", "\\u0024{")
}
