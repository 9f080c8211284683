fn main() -> std::process::ExitCode {
    operator_core::main::<redis_operator::RedisOperator>()
}
