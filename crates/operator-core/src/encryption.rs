//! Encrypts to [age](https://age-encryption.org) recipients, which are public keys. The private keys stay with the
//! user, so nothing in the cluster can decrypt the result, and the `age` program can.

#![allow(deprecated, reason = "age deprecates X25519 recipients, which are what age-keygen prints")]

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use age::armor::{ArmoredWriter, Format};
use age::{Encryptor, Recipient, pq, x25519};

/// Each recipient adds up to 2 KiB to every encrypted file.
const MOST_RECIPIENTS: usize = 16;
const POST_QUANTUM: &str = "age1pq1";

/// One or more valid recipients, in lower case and sorted. Any one of their private keys decrypts.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Recipients(BTreeSet<String>);

impl Recipients {
    /// Reads recipients as users paste them: alone, as the line that `age-keygen` prints, or as a recipients file
    /// with comments. An error never quotes the input, which may be a private key.
    pub fn parse(entries: &[String]) -> Result<Self, String> {
        let mut recipients = BTreeSet::new();
        for (number, entry) in (1..).zip(entries) {
            let entry = entry.to_ascii_lowercase();
            let refuse = |cause| format!("entry {number} {cause}");
            if entry.contains("age-secret-key-") || entry.contains("private key-") {
                return Err(refuse(
                    "is a private key, and is no longer secret. Make a new one, and give only its age1... part",
                ));
            }
            let mut words = entry.lines().flat_map(keys_in_line).peekable();
            words.peek().ok_or_else(|| refuse("has no recipient"))?;
            for word in words {
                recipient(word).map_err(refuse)?;
                recipients.insert(word.to_owned());
                if recipients.len() > MOST_RECIPIENTS {
                    return Err(format!("there may be at most {MOST_RECIPIENTS} recipients"));
                }
            }
        }
        match recipients.iter().filter(|key| key.starts_with(POST_QUANTUM)).count() {
            _ if recipients.is_empty() => Err("there is no recipient".into()),
            some if some > 0 && some < recipients.len() => {
                Err("age does not mix post-quantum recipients (age1pq1...) with others".into())
            }
            _ => Ok(Self(recipients)),
        }
    }

    /// Encrypts `plain` into age's text form, which `age --decrypt` reads as it is.
    pub fn encrypt(&self, plain: &[u8]) -> io::Result<String> {
        let armor = ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?;
        let mut output = self.encryptor()?.wrap_output(armor)?;
        output.write_all(plain)?;
        String::from_utf8(output.finish()?.finish()?).map_err(io::Error::other)
    }

    fn encryptor(&self) -> io::Result<Encryptor> {
        let all: Result<Vec<_>, _> = self.0.iter().map(|key| recipient(key)).collect();
        let all = all.map_err(io::Error::other)?;
        // age panics on the few well-formed X25519 keys that no private key belongs to.
        let made = catch_unwind(AssertUnwindSafe(|| {
            Encryptor::with_recipients(all.iter().map(Box::as_ref)).ok()
        }));
        made.ok().flatten().ok_or_else(|| io::Error::other("a recipient is not a usable key"))
    }
}

fn keys_in_line(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim();
    let labelled = line.trim_start_matches(['#', ' ']).strip_prefix("public key:");
    let keys = labelled.or(line.split('#').next()).unwrap_or_default();
    keys.split([' ', '\t', ',']).filter(|word| !word.is_empty())
}

/// An error completes "entry 1 ...".
fn recipient(key: &str) -> Result<Box<dyn Recipient>, &'static str> {
    if let Ok(key) = key.parse::<x25519::Recipient>() {
        return Ok(Box::new(key));
    }
    match key.parse::<pq::Recipient>() {
        Ok(key) => Ok(Box::new(key)),
        Err(_) if key.starts_with("ssh-") => Err("is an SSH key. Make an age key with age-keygen"),
        Err(_) => Err("is mistyped, needs a plugin, or is not what age-keygen -y prints"),
    }
}

#[cfg(test)]
mod tests {
    use age::secrecy::ExposeSecret;

    use super::*;

    fn parse(entries: &[&str]) -> Result<Recipients, String> {
        Recipients::parse(&Vec::from_iter(entries.iter().map(|entry| (*entry).to_owned())))
    }

    fn new_key() -> String {
        x25519::Identity::generate().to_public().to_string()
    }

    #[test]
    fn each_private_key_decrypts() {
        let identities = [x25519::Identity::generate(), x25519::Identity::generate()];
        let keys = identities.each_ref().map(|identity| identity.to_public().to_string());
        let text = Recipients::parse(&keys).unwrap().encrypt(b"keys").unwrap();
        for identity in &identities {
            assert_eq!(age::decrypt(identity, text.as_bytes()).unwrap(), b"keys");
        }
        let identity = pq::Identity::generate();
        let text = parse(&[&identity.to_public().to_string()]).unwrap().encrypt(b"keys").unwrap();
        assert_eq!(age::decrypt(&identity, text.as_bytes()).unwrap(), b"keys");
    }

    #[test]
    fn recipients_are_read_as_people_paste_them() {
        let [first, second] = [new_key(), new_key()];
        let clean = parse(&[&first, &second]).unwrap();
        for pasted in [
            format!("# Operations\r\n{second}\r\n\r\n{first} # in the safe\r\n"),
            format!("Public key: {first}\n# public key: {second}"),
            format!(" {}, {second} {first}", first.to_uppercase()),
        ] {
            assert_eq!(parse(&[&pasted]).as_ref(), Ok(&clean), "{pasted}");
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_quotes_nothing() {
        let (key, private) = (new_key(), x25519::Identity::generate().to_string());
        let many = Vec::from_iter((0..17).map(|_| new_key())).join("\n");
        for (entry, cause) in [
            (format!("# public key: {key}\n{}", private.expose_secret()), "entry 2 is a private"),
            (key[..key.len() - 1].to_owned(), "entry 2 is mistyped"),
            ("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5".into(), "entry 2 is an SSH key"),
            ("# to do".into(), "entry 2 has no recipient"),
            (pq::Identity::generate().to_public().to_string(), "age does not mix"),
            (many, "there may be at most 16"),
        ] {
            let refusal = parse(&[&key, &entry]).unwrap_err();
            assert!(refusal.starts_with(cause) && refusal.len() < 120, "{refusal}");
        }
        assert!(parse(&[]).is_err());
    }

    #[test]
    fn a_key_that_nobody_can_hold_is_an_error() {
        let zero = "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq5cu47z";
        assert!(parse(&[zero]).unwrap().encrypt(b"keys").is_err());
    }
}
