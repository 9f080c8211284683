//! Builds arangod's command line.

use crate::model::Record;
use crate::model::arangodb::spec::option_name;
use crate::model::arangodb::{Role, Spec, bootstrap, non_empty};
use crate::names::arangodb::{
    DATA, ENCRYPTION_FOLDER, ENCRYPTION_KEY, JWT_FOLDER, KEYFILE, PORT, TLS_FOLDER, TOKEN,
};

const PROGRAM: &str = "/usr/sbin/arangod";

/// Whether the user's arguments for this role set one of these options.
pub fn is_given(spec: &Spec, role: Role, options: &[&str]) -> bool {
    let arguments = spec.config.group(role).server.args.iter().flatten();
    arguments.filter_map(|argument| option_name(argument)).any(|given| options.contains(&given))
}

/// Options whose values are safer than arangod's own defaults. Each is left out if the user has set it.
fn defaults(spec: &Spec, record: &Record, role: Role) -> Vec<(&'static str, String)> {
    const FACTOR: &str = "cluster.default-replication-factor";
    const RESIGN: &str = "cluster.resign-leadership-on-shutdown";
    const FILES: &str = "javascript.files-allowlist";
    // The default replication factor is left out if the user sets any of these, because arangod does not start if they
    // conflict.
    let factors = [
        FACTOR,
        "cluster.min-replication-factor",
        "cluster.max-replication-factor",
        "cluster.write-concern",
    ];
    // Before 3.12.9 a Foxx service may read any file, the mounted keys included.
    let hides_files = role.serves_clients() && bootstrap::has_safe_defaults(record);
    let candidates = [
        (role == Role::Coordinator, &factors[..], "2"),
        (role == Role::DbServer, &[RESIGN], "true"),
        (hides_files, &[FILES], "^$"),
    ];
    let open = candidates
        .into_iter()
        .filter(|(applies, options, _)| *applies && !is_given(spec, role, options));
    open.map(|(_, options, value)| (options[0], value.into())).collect()
}

fn listener(spec: &Spec, scheme: &str) -> (&'static str, String) {
    let any = if spec.config.disable_ipv6 { "0.0.0.0" } else { "[::]" };
    ("server.endpoint", format!("{scheme}://{any}:{PORT}"))
}

fn line(mut options: Vec<(&str, String)>) -> Vec<String> {
    options.extend([("database.directory", DATA.into()), ("log.output", "+".into())]);
    options.sort();
    let options = options.into_iter().map(|(name, value)| format!("--{name}={value}"));
    std::iter::once(PROGRAM.into()).chain(options).collect()
}

pub fn probe(spec: &Spec) -> Vec<String> {
    line(vec![listener(spec, "tcp"), ("server.authentication", "false".into())])
}

pub fn server(spec: &Spec, record: &Record, id: &str, has_jwt_folder: bool) -> Vec<String> {
    let config = &spec.config;
    let role = Role::of(id);
    let scheme = if config.ca_secret.is_some() { "ssl" } else { "tcp" };
    let address = |id: &str| format!("{scheme}://{}:{PORT}", spec.host(id));
    let agents = record.members.iter().map(|member| member.name.as_str());
    let agents = agents.filter(|other| Role::of(other) == Role::Agent && *other != id).map(address);

    let mut options = vec![
        listener(spec, scheme),
        ("log.level", "INFO".into()),
        ("server.authentication", config.jwt_secret.is_some().to_string()),
        ("foxx.queues", role.serves_clients().to_string()),
        ("server.statistics", (role != Role::Agent).to_string()),
    ];
    if has_jwt_folder {
        options.push(("server.jwt-secret-folder", JWT_FOLDER.into()));
    } else if config.jwt_secret.is_some() {
        options.push(("server.jwt-secret-keyfile", format!("{JWT_FOLDER}/{TOKEN}")));
    }
    if config.ca_secret.is_some() {
        options.push(("ssl.keyfile", format!("{TLS_FOLDER}/{KEYFILE}")));
        options.push(("ssl.ecdh-curve", String::new()));
    }
    if config.encryption_secret.is_some() {
        options
            .push(("rocksdb.encryption-keyfile", format!("{ENCRYPTION_FOLDER}/{ENCRYPTION_KEY}")));
    }
    match role {
        Role::Single => {}
        Role::Agent => {
            let size = spec.group(role.group()).map_or(0, |group| group.count);
            options.extend(agents.map(|agent| ("agency.endpoint", agent)));
            options.extend([
                ("agency.activate", "true".into()),
                ("agency.disaster-recovery-id", id.into()),
                ("agency.my-address", address(id)),
                ("agency.size", size.to_string()),
                ("agency.supervision", "true".into()),
            ]);
        }
        Role::DbServer | Role::Coordinator => {
            options.extend(agents.map(|agent| ("cluster.agency-endpoint", agent)));
            options.push(("cluster.my-address", address(id)));
            if role == Role::DbServer {
                options.push(("cluster.my-role", "PRIMARY".into()));
                options.push(("server.early-connections", "true".into()));
            } else {
                let advertised = non_empty(&config.external_access.advertised_endpoint);
                options.push(("cluster.my-role", "COORDINATOR".into()));
                options
                    .extend(advertised.map(|url| ("cluster.my-advertised-endpoint", url.into())));
            }
        }
    }
    options.extend(defaults(spec, record, role));
    let mut command = line(options);
    command.extend(config.group(role).server.args.iter().flatten().cloned());
    command
}
