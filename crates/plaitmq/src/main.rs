//! The `plaitmq` command.

mod serve;
mod settings;
mod store;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// One broker for the clients of ActiveMQ, RabbitMQ and RocketMQ.
#[derive(Parser)]
#[command(name = "plaitmq", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker
    Serve(settings::Args),
    /// Verify or repair the data directory of a stopped broker
    #[command(subcommand)]
    Store(store::Command),
    /// Copy a data directory, even while a broker is using it
    Backup(store::Backup),
    /// Measure any AMQP 0-9-1 broker, checking for loss, duplicates and order
    Bench(plaitmq_bench::Args),
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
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
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
