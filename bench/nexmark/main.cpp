#include <tine/run.hpp>

#include "queries.hpp"

int main(int argc, char** argv) { return tine::run("nexmark", nexmark::build, argc, argv); }
