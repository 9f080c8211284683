fn main() -> std::process::ExitCode {
    operator_core::main::<vault_operator::VaultOperator>()
}
