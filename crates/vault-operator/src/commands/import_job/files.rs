//! Whether the audit devices and the plugins of another Vault would work in this pod, which has the image, the mounts
//! and the `vault.hcl` of Vault's pods.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use rustix::fs::{Access, access};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::model::Flavor;
use crate::resources::hcl;

/// Why an audit device would not work, as the end of a sentence. `device` is its entry in `sys/audit`.
pub fn audit_fault(flavor: Flavor, config: &str, path: &str, device: &Value) -> Option<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let options = device["options"].as_object().into_iter().flatten();
    let options: BTreeMap<_, _> =
        options.map(|(name, value)| (name.clone(), text(value))).collect();
    let option = |name| options.get(name).map(String::as_str);
    // An OpenBao that becomes the leader disables each declared device that its own configuration lacks.
    if flavor == Flavor::OpenBao
        && hcl::setting(config, "unsafe_allow_api_audit_creation").is_none()
        && hcl::audit_device(config, path) != Some((text(&device["description"]), options.clone()))
    {
        return Some(
            "is not declared alike for our pods. Copy its audit block into their vault.hcl".into(),
        );
    }
    let (place, is_usable) = match device["type"].as_str()? {
        "file" => {
            let file = option("file_path").or(option("path"))?;
            let is_special = ["stdout", "discard"].contains(&file.to_lowercase().as_str());
            // Vault creates the file and any folder that is missing.
            let existing = Path::new(file).ancestors().find(|place| place.exists());
            (
                file,
                is_special || existing.is_some_and(|place| access(place, Access::WRITE_OK).is_ok()),
            )
        }
        // The program that listens may be a sidecar, which this pod does not run.
        "socket" if option("socket_type") == Some("unix") => {
            let socket = option("address")?;
            (socket, Path::new(socket).parent().is_some_and(Path::exists))
        }
        "syslog" => (
            "/dev/log",
            ["/dev/log", "/var/run/syslog", "/var/run/log"]
                .iter()
                .any(|log| Path::new(log).exists()),
        ),
        _ => return None,
    };
    (!is_usable).then(|| {
        format!("writes to {place}, which our pods cannot. Mount a volume there with spec.storage.audit or spec.pod.volumes")
    })
}

/// Why a plugin with this entry in the catalog would not run, as the end of a sentence.
pub fn plugin_fault(config: &str, command: &str, sha256: &str) -> Option<String> {
    let Some(folder) = hcl::setting(config, "plugin_directory") else {
        return Some("is registered, and our pods have no plugin_directory".into());
    };
    let path = Path::new(&folder).join(command);
    let mut hash = Sha256::new();
    let read = File::open(&path).and_then(|mut file| std::io::copy(&mut file, &mut hash));
    let cause = if read.is_err() || access(&path, Access::EXEC_OK).is_err() {
        "is no program"
    } else if !hex::encode(hash.finalize()).eq_ignore_ascii_case(sha256) {
        "has another checksum"
    } else {
        return None;
    };
    Some(format!("needs {}, which in our pods {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_plugin_must_be_the_registered_program() {
        let folder = tempfile::tempdir().unwrap();
        let config = format!("plugin_directory = {:?}", folder.path());
        let (file, sum) = (folder.path().join("p"), hex::encode(Sha256::digest("code")));
        assert!(plugin_fault("", "p", &sum).unwrap().contains("no plugin_directory"));
        assert!(plugin_fault(&config, "p", &sum).unwrap().contains("is no program"));
        std::fs::write(&file, "code").unwrap();
        assert!(plugin_fault(&config, "p", &sum).unwrap().contains("is no program"));
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();
        assert_eq!(plugin_fault(&config, "p", &sum), None);
        assert!(plugin_fault(&config, "p", "00").unwrap().contains("another checksum"));
    }

    #[test]
    fn an_audit_device_needs_its_place_and_on_openbao_its_declaration() {
        let folder = tempfile::tempdir().unwrap();
        let fault = |kind, options| {
            audit_fault(Flavor::Vault, "", "a/", &json!({ "type": kind, "options": options }))
        };
        assert_eq!(fault("file", json!({ "file_path": "stdout" })), None);
        assert_eq!(fault("file", json!({ "file_path": folder.path().join("new/log") })), None);
        assert_eq!(fault("socket", json!({ "address": "logs:9090" })), None);
        let unix = json!({ "socket_type": "unix", "address": folder.path().join("gone/socket") });
        assert!(fault("socket", unix).unwrap().contains("gone/socket"));

        let device =
            json!({ "type": "file", "description": "d", "options": { "file_path": "stdout" } });
        let declared = r#"audit "file" "a" { description = "d" options { file_path = "stdout" } }"#;
        let fault = |config: &str| audit_fault(Flavor::OpenBao, config, "a/", &device);
        assert_eq!(fault(declared), None);
        assert!(fault("").is_some() && fault(&declared.replace("stdout", "discard")).is_some());
    }
}
