fn main() -> std::process::ExitCode {
    lapwing::main()
}
