#pragma once

namespace outferry::cli {

// Parses the command line, runs the command, and returns the exit status. Prints any error.
int run_program(int argc, char** argv);

}  // namespace outferry::cli
