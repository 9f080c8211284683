//! Just enough of the protobuf encoding to read etcd's log and to make one gRPC call.

/// The numbers and the byte strings of one message, by field number.
#[derive(Default)]
pub struct Message<'a> {
    numbers: Vec<(u64, u64)>,
    strings: Vec<(u64, &'a [u8])>,
}

impl<'a> Message<'a> {
    /// `None` if it is malformed, or has a field of fixed width: none that is read here does.
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let mut message = Self::default();
        while !bytes.is_empty() {
            let (tag, value) = (take_varint(&mut bytes)?, take_varint(&mut bytes)?);
            match tag & 7 {
                0 => message.numbers.push((tag >> 3, value)),
                2 => message.strings.push((tag >> 3, bytes.split_off(..value.try_into().ok()?)?)),
                _ => return None,
            }
        }
        Some(message)
    }

    pub fn number(&self, field: u64) -> u64 {
        self.numbers.iter().find(|(number, _)| *number == field).map_or(0, |(_, value)| *value)
    }

    pub fn bytes(&self, field: u64) -> &'a [u8] {
        self.strings.iter().find(|(number, _)| *number == field).map_or(&[], |(_, value)| value)
    }
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

/// One numeric field, whose number is below 16.
pub fn number_field(field: u8, mut value: u64) -> Vec<u8> {
    let mut bytes = vec![field << 3];
    while value >= 0x80 {
        bytes.push(value.to_le_bytes()[0] | 0x80);
        value >>= 7;
    }
    bytes.push(value.to_le_bytes()[0]);
    bytes
}
