//! What a member's Pod and a backup Job need to use etcd's authentication.

use k8s_openapi::api::core::v1::{Volume, VolumeMount};
use operator_core::build::{mount, secret_volume};

use crate::model::etcd::logins::{Auth, SecretKey};
use crate::names::etcd::ROOT;

const KEY_FOLDER: &str = "/etc/etcdauth/token";
const PASSWORD_FOLDER: &str = "/etc/etcdauth/root";
/// The name of the only file in each of those folders.
const FILE: &str = "value";

fn file(name: &str, folder: &str, place: &SecretKey) -> (Volume, VolumeMount) {
    (secret_volume(name, &place.name, &[(&place.key, FILE)]), mount(name, folder))
}

pub fn token_key(auth: &Auth) -> (Volume, VolumeMount) {
    file("token-key", KEY_FOLDER, &auth.token_key)
}

/// The option that has one of the operator's commands sign its tokens with the mounted [`token_key`].
pub fn token_key_option(auth: &Auth) -> String {
    format!("--{}-token-key={KEY_FOLDER}/{FILE}", if auth.generates_key { "shared" } else { "rsa" })
}

/// The flag that has etcd sign and verify tokens with the mounted [`token_key`]. etcd's default tokens are valid only
/// on members that were running when they were issued.
pub fn token_flag(auth: &Auth) -> String {
    let method = if auth.generates_key { "HS256" } else { "RS256" };
    let seconds = auth.token_ttl.as_secs();
    format!("--auth-token=jwt,priv-key={KEY_FOLDER}/{FILE},sign-method={method},ttl={seconds}s")
}

/// Root's password, and the option that names its file. The Secret is optional, so that backups go on without it.
pub fn root_password(auth: &Auth) -> Option<(Volume, VolumeMount, String)> {
    let (mut volume, mount) =
        file("root-password", PASSWORD_FOLDER, &auth.users.get(ROOT)?.password);
    volume.secret.get_or_insert_default().optional = Some(true);
    Some((volume, mount, format!("--password-file={PASSWORD_FOLDER}/{FILE}")))
}
