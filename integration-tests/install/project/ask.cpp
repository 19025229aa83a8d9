// usage: ask HOST:PORT WORD RECORD
// Prints the word's count, once the record has committed.

#include <iostream>
#include <tine/client.hpp>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  std::cout << tine::Client(argv[1]).get("counts", {argv[2]}, {argv[3]}).rows.at(0) << '\n';
}
