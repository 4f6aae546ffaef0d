//! The `plaitmq` command.

mod serve;
mod settings;
mod store;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// One broker for the clients of ActiveMQ, RabbitMQ and RocketMQ.
#[derive(Parser)]
#[command(name = "plaitmq", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    operator: plaitmq_cli::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker
    Serve(settings::Args),
    #[command(flatten)]
    Operate(plaitmq_cli::Command),
    /// Verify or repair the data directory of a stopped broker
    #[command(subcommand)]
    Store(store::Command),
    /// Copy a data directory, even while a broker is using it
    Backup(store::Backup),
    /// Measure any AMQP 0-9-1 broker, checking for loss, duplicates and order
    Bench(plaitmq_bench::Args),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let program = || plaitmq_cli::share_options(Cli::command());
    let Cli { command, operator } =
        Cli::from_arg_matches(&program().get_matches()).unwrap_or_else(|error| error.exit());
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    let outcome = match command {
        Command::Serve(args) => args.resolve().and_then(serve::run),
        Command::Store(command) => command.run(),
        Command::Backup(backup) => backup.run(),
        Command::Bench(args) => plaitmq_bench::run(args),
        Command::Operate(command) => plaitmq_cli::run(command, operator),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut program(), "plaitmq", &mut std::io::stdout());
            Ok(())
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
