#pragma once

#include <gmock/gmock.h>
#include <zlib.h>
#include <zstd.h>

#include "files.hpp"
#include "scratch.hpp"
#include "tine/detail/file.hpp"
#include "tine/formats/csv.hpp"

namespace tine::test {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using Strings = std::vector<std::string>;

inline void put_gzip(const fs::path& path, const std::string& text, const char* mode = "w") {
  gzFile file = gzopen(path.c_str(), mode);
  gzfwrite(text.data(), 1, text.size(), file);
  gzclose(file);
}

inline void put_zstd(const fs::path& path, const std::string& text) {
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), text.data(), text.size(), 1));
  put(path, frame);
}

struct Bid {
  std::string bidder;
  int price;
  std::optional<std::string> note;
};
BOOST_DESCRIBE_STRUCT(Bid, (), (bidder, price, note))

class FileSource : public testing::Test {
 protected:
  std::unique_ptr<Source> source() { return detail::make_file_source(input, options); }
  std::unique_ptr<PartitionReader> open() { return source()->open({}, position, 0); }

  std::string show(const RawRecord& record) {
    if (record.fault != nullptr) return std::string("bad: ") + record.fault;
    if (options.csv_columns.empty()) return std::string(*record.value);
    const Bid bid = format.decode(record);
    return bid.bidder + "=" + std::to_string(bid.price) + bid.note.value_or("");
  }

  /// One run of a job, which takes up to `most` records and saves its position.
  Strings run(std::size_t most = SIZE_MAX) {
    const auto reader = open();
    Strings values;
    places.clear();
    while (!reader->caught_up() && values.size() < most) {
      EXPECT_GT(reader->lag(), 0);
      for (const RawRecord& record : reader->read(std::min<std::size_t>(most - values.size(), 7))) {
        EXPECT_EQ(record.offset, position.offset + std::ssize(values));
        values.push_back(show(record));
        places.push_back(reader->place(record.offset));
      }
    }
    position = reader->position();
    return values;
  }

  Strings read_afresh(const std::string& bytes) {
    position = {};
    put(input / "a", bytes);
    return run();
  }

  std::string loss() {
    try {
      run();
    } catch (const InputLost& lost) {
      return lost.what();
    }
    return "nothing lost";
  }

  void accept_loss() { position = source()->recover({}, position); }

  Scratch scratch;
  fs::path input = scratch.path();
  SourceOptions options{.prefetch_bytes = 4096, .until_caught_up = true, .scratch = scratch.path()};
  detail::CsvFormat<Bid> format = csv<Bid>();
  Position position;
  Strings places;
};

}  // namespace tine::test
