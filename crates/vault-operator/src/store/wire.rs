//! Decodes what Vault keeps in its files: Raft's log entries, in MessagePack, and its own records, in protobuf.

use prost::Message;
use rmpv::Value;

/// The type of a log entry that changes Vault's data.
const COMMAND: u64 = 0;

/// What a log entry does to `vault.db`.
pub enum Effect<'a> {
    /// It may change these keys, and a write gives each this value.
    Changes(Vec<(&'a [u8], &'a [u8])>),
    /// It is one chunk of a large write, and cannot be read alone.
    Unknown,
}

#[derive(Message)]
struct Command {
    #[prost(message, repeated, tag = "1")]
    operations: Vec<Operation>,
}

#[derive(Message)]
struct Operation {
    #[prost(bytes = "vec", tag = "3")]
    key: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    value: Vec<u8>,
}

#[derive(Message)]
struct Applied {
    #[prost(uint64, tag = "2")]
    index: u64,
}

/// An entry of Raft's log.
pub struct Entry {
    /// `None` in a chunk.
    operations: Option<Vec<Operation>>,
}

impl Entry {
    /// `None` if this is not an entry, or not the one at `index`.
    pub fn decode(index: u64, mut bytes: &[u8]) -> Option<Self> {
        let entry = rmpv::decode::read_value(&mut bytes).ok()?;
        let field = |name| {
            let found = entry.as_map()?.iter().find(|(key, _)| key.as_str() == Some(name));
            found.map(|(_, value)| value)
        };
        field("Index")?.as_u64().filter(|own| *own == index)?;
        let data = match field("Data")? {
            Value::Nil => &[],
            data => data.as_slice()?,
        };
        let is_chunk =
            field("Extensions").and_then(Value::as_slice).is_some_and(|it| !it.is_empty());
        let operations = match field("Type")?.as_u64()? {
            COMMAND if is_chunk => None,
            COMMAND => Some(Command::decode(data).ok()?.operations),
            _ => Some(Vec::new()),
        };
        Some(Self { operations })
    }

    pub fn effect(&self) -> Effect<'_> {
        let Some(operations) = &self.operations else { return Effect::Unknown };
        Effect::Changes(operations.iter().map(|it| (&it.key[..], &it.value[..])).collect())
    }
}

/// The index in the record of the last entry that was applied.
pub fn applied_index(record: &[u8]) -> Option<u64> {
    Some(Applied::decode(record).ok()?.index)
}

pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}
