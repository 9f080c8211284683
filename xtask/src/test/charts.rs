//! Checks the charts with helm alone. The cluster tests install them.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{OPERATORS, Operator};
use crate::{process, tools};

pub fn lint() -> Result<()> {
    process::run(helm()?.args(["lint", "--strict"]).args(OPERATORS.map(Operator::chart)))
}

fn helm() -> Result<Command> {
    let mut helm = Command::new("helm");
    helm.env("PATH", tools::Client::ensure()?.path_variable());
    Ok(helm)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Renders the first chart, which holds the same base as the others.
    fn render(values: &str) -> Result<String> {
        let template = ["template", "one", "--namespace=home", "--set-json", values];
        tools::output(helm()?.args(template).arg(OPERATORS[0].chart()))
    }

    #[test]
    fn a_mistake_in_the_values_is_refused_by_name() {
        for (values, named) in [
            ("replica=2", "replica"),
            (r#"resyncPeriod="5 minutes""#, "resyncPeriod"),
            ("replicas=2,leaderElection.enabled=false", "leaderElection.enabled"),
            ("serviceAccount.create=false", "serviceAccount.name"),
        ] {
            let message = render(values).unwrap_err().to_string();
            assert!(message.contains(named), "{values}: {message}");
        }
    }

    #[test]
    fn each_named_namespace_gets_a_role() {
        let kinds_that_grant_events = |values: &str| -> Vec<String> {
            let rendered = render(values).unwrap();
            let granting = rendered.split("\n---\n").filter(|it| it.contains("events.k8s.io"));
            let lines = granting.flat_map(str::lines);
            lines.filter_map(|line| line.strip_prefix("kind: ")).map(str::to_owned).collect()
        };
        assert!(kinds_that_grant_events("namespaces=[]").contains(&"ClusterRole".to_owned()));
        let rendered = render(r#"namespaces=["a","b"]"#).unwrap();
        assert!(rendered.contains(r#"namespace: "a""#) && rendered.contains(r#"value: "a,b""#));
        let kinds = kinds_that_grant_events(r#"namespaces=["a","b"]"#);
        assert!(kinds.iter().filter(|kind| *kind == "Role").count() >= 2, "{kinds:?}");
    }

    #[test]
    fn a_setting_reaches_the_operator_as_it_was_written() {
        let rendered = render(r#"watchLabelSelector="a=$(B)",maxConcurrentReconciles=1000000"#);
        let rendered = rendered.unwrap();
        assert!(rendered.contains(r#"value: "a=$$(B)""#), "{rendered}");
        assert!(rendered.contains(r#"value: "1000000""#), "{rendered}");
    }
}
