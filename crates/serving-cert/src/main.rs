fn main() -> std::process::ExitCode {
    operator_core::main::<serving_cert::ServingCert>()
}
