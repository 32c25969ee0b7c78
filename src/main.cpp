#include "cli/program.hpp"

int main(int argc, char** argv) { return outferry::cli::run_program(argc, argv); }
