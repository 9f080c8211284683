//! Decodes what Vault keeps in its files: Raft's log entries, in MessagePack, and its own records, in protobuf.

/// The type of a log entry that changes Vault's data.
const COMMAND: u64 = 0;

/// What a log entry does to `vault.db`.
pub enum Effect<'a> {
    /// It may change these keys, and a write gives each this value.
    Changes(Vec<(&'a [u8], &'a [u8])>),
    /// It is one chunk of a large write, and cannot be read alone.
    Unknown,
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// `None` if this is not an entry, or not the one at `index`.
pub fn effect(index: u64, mut entry: &[u8]) -> Option<Effect<'_>> {
    let count = take(&mut entry, 1)?[0].checked_sub(0x80).filter(|count| *count < 16)?;
    let (mut own_index, mut kind, mut data, mut is_chunk) = (None, None, None, false);
    for _ in 0..count {
        let Value::Bytes(name) = packed(&mut entry)? else { return None };
        match (name, packed(&mut entry)?) {
            (b"Index", Value::Number(number)) => own_index = Some(number),
            (b"Type", Value::Number(number)) => kind = Some(number),
            (b"Data", Value::Bytes(bytes)) => data = Some(bytes),
            (b"Extensions", Value::Bytes(bytes)) => is_chunk = !bytes.is_empty(),
            _ => {}
        }
    }
    match (own_index.filter(|own| *own == index).and(kind)?, data?) {
        (COMMAND, _) if is_chunk => Some(Effect::Unknown),
        (COMMAND, data) => {
            let operations = fields(data)?.into_iter().filter_map(|field| bytes_of(field, 1));
            operations.map(operation).collect::<Option<_>>().map(Effect::Changes)
        }
        _ => Some(Effect::Changes(Vec::new())),
    }
}

/// The index in the record of the last entry that was applied.
pub fn applied_index(record: &[u8]) -> Option<u64> {
    let index = fields(record)?.into_iter().find_map(|field| match field {
        (2, Value::Number(index)) => Some(index),
        _ => None,
    });
    Some(index.unwrap_or_default())
}

fn operation(message: &[u8]) -> Option<(&[u8], &[u8])> {
    let fields = fields(message)?;
    let find = |number| fields.iter().find_map(|field| bytes_of(*field, number));
    Some((find(3).unwrap_or_default(), find(4).unwrap_or_default()))
}

fn bytes_of(field: (u64, Value<'_>), number: u64) -> Option<&[u8]> {
    match field {
        (found, Value::Bytes(bytes)) if found == number => Some(bytes),
        _ => None,
    }
}

/// The fields of a protobuf message, each with its number.
fn fields(mut message: &[u8]) -> Option<Vec<(u64, Value<'_>)>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (tag, number) = (varint(&mut message)?, varint(&mut message)?);
        let value = match tag & 7 {
            0 => Value::Number(number),
            2 => Value::Bytes(take(&mut message, number)?),
            _ => return None,
        };
        fields.push((tag >> 3, value));
    }
    Some(fields)
}

fn varint(input: &mut &[u8]) -> Option<u64> {
    let length = input.iter().take(10).position(|byte| *byte < 0x80)? + 1;
    let bytes = take(input, length as u64)?;
    Some(bytes.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
}

/// One MessagePack value, of the types that a log entry has.
fn packed<'a>(input: &mut &'a [u8]) -> Option<Value<'a>> {
    let tag = take(input, 1)?[0];
    let length = match tag {
        0x00..=0x7f => return Some(Value::Number(tag.into())),
        0xcc..=0xcf => return Some(Value::Number(big_endian(take(input, 1 << (tag - 0xcc))?))),
        0xc0 => 0,
        0xa0..=0xbf => u64::from(tag - 0xa0),
        0xc4 | 0xd9 => big_endian(take(input, 1)?),
        0xc5 | 0xda => big_endian(take(input, 2)?),
        0xc6 | 0xdb => big_endian(take(input, 4)?),
        // A time, with a byte for its type.
        0xc7 => big_endian(take(input, 1)?) + 1,
        0xd4..=0xd8 => (1 << (tag - 0xd4)) + 1,
        _ => return None,
    };
    take(input, length).map(Value::Bytes)
}

pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

fn take<'a>(input: &mut &'a [u8], length: u64) -> Option<&'a [u8]> {
    input.split_off(..usize::try_from(length).ok()?)
}
