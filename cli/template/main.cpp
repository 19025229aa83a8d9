#include "job.hpp"

int main(int argc, char** argv) { return tine::run("my-job", build, argc, argv); }
