#include "flags.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "addresses.hpp"
#include "scratch.hpp"
#include "shell.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using Words = std::vector<std::string>;

void expect_every_flag(const Flags& flags) {
  const EngineOptions& engine = flags.engine;
  EXPECT_EQ(engine.data, "my data");
  EXPECT_THAT(flags.sources, ElementsAre(Pair("a", "kafka://h:1,h:2/t,u"), Pair("b", "file:x#1")));
  EXPECT_THAT(flags.sinks, ElementsAre(Pair("out", "postgresql://u@h:1/d?table=t&mode=upsert")));
  EXPECT_THAT(flags.params, ElementsAre(Pair("list", "[1, 2] # 3")));
  EXPECT_TRUE(engine.until_caught_up);
  EXPECT_TRUE(engine.close_windows);
  EXPECT_EQ(flags.listen, (Endpoint{"127.0.0.1", 7000}));
  EXPECT_EQ(engine.threads, 3U);
  EXPECT_EQ(engine.memory, 512U << 20);
  EXPECT_EQ(engine.shards, 16U);
  EXPECT_EQ(engine.batch_timeout, 250ms);
  EXPECT_EQ(engine.starts.of("any").value().kind, Start::Kind::time);
  EXPECT_EQ(engine.starts.of("any").value().time, Time(60s));
  EXPECT_EQ(engine.on_error, OnError::dead_letter);
  EXPECT_EQ(flags.dead_letters, "file:bad");
  ASSERT_EQ(engine.skip.size(), 2U);
  EXPECT_EQ(engine.skip[1].offset, 9);
  EXPECT_THAT(engine.divert, ElementsAre(RowAddress{"out", 12, 3}));
  EXPECT_THAT(engine.accept_loss, ElementsAre("a"));
  EXPECT_EQ(flags.kafka_properties.of("any"), "k.properties");
}

const Words kConfig{"# every flag",
                    "data = my data",
                    "source = a=kafka://h:1,h:2/t,u",
                    "skip = a:0@4",
                    "",
                    "sink=out=postgresql://u@h:1/d?table=t&mode=upsert",
                    "--source b=file:x#1",
                    "param = \"list=[1, 2] # 3\"  # quoted",
                    "until-caught-up",
                    "Close_Windows = TRUE",
                    "listen = 7000",
                    "\tthreads = 3  # of four",
                    "memory = '512M'",
                    "shards\u00A0=\u00A016",
                    "batch-timeout = 250ms",
                    "start = time:1970-01-01T00:01:00Z",
                    "on-error = dead-letter:file:bad",
                    "skip = a:1@9",
                    "divert = out:12@3",
                    "accept-loss = a",
                    "kafka-properties = k.properties"};

class FlagsTest : public testing::Test {
 protected:
  Flags with_config(const std::string& text, Words more = {}) {
    std::ofstream(scratch / "job.conf", std::ios::binary) << text;
    more.insert(more.end(), {"--config", scratch / "job.conf"});
    return parse_flags(more);
  }

  static std::string error_with(Words words, const Connectors& own = {}) {
    words.insert(words.begin(), {"--data", "d"});
    return error_of([&] { bind_addresses(parse_flags(words), own); });
  }

  test::Scratch scratch;
};

TEST_F(FlagsTest, TheCommandLineSetsEveryFlag) {
  // clang-format off
  expect_every_flag(parse_flags({
      "--data", "my data", "--source", "a=kafka://h:1,h:2/t,u", "--source=b=file:x#1",
      "--sink", "out=postgresql://u@h:1/d?table=t&mode=upsert", "--param", "list=[1, 2] # 3",
      "--until-caught-up", "--close-windows", "--listen", ":7000", "--threads", "3",
      "--memory", "512M", "--shards", "16", "--batch-timeout", "250ms", "--start", "time:60000",
      "--on-error", "dead-letter:file:bad", "--skip", "a:0@4", "--skip", "a:1@9",
      "--divert", "out:12@3", "--accept-loss", "a", "--kafka-properties", "k.properties"}));
  // clang-format on
}

TEST_F(FlagsTest, AConfigFileSetsEveryFlagHoweverItIsSaved) {
  for (const char* start : {"", "\xEF\xBB\xBF"}) {
    for (const char* line_end : {"\n", "\r\n", "\r", " \n\n"}) {
      std::string text = start;
      for (const std::string& line : kConfig) text += line + line_end;
      expect_every_flag(with_config(text));
    }
  }
}

TEST_F(FlagsTest, TheCommandLineWinsOverTheConfigFile) {
  const Flags flags = with_config(
      "data = a\nmemory = 2G\nsource = x=file:1\nsource = y=file:2\nuntil-caught-up = yes",
      {"--data", "b", "--source", "y=file:3", "--until-caught-up=false"});
  EXPECT_EQ(flags.engine.data, "b");
  EXPECT_EQ(flags.engine.memory, std::size_t{2} << 30);
  EXPECT_FALSE(flags.engine.until_caught_up);
  EXPECT_THAT(flags.sources, ElementsAre(Pair("x", "file:1"), Pair("y", "file:3")));
}

TEST_F(FlagsTest, AMistakeInAConfigFileNamesItsLine) {
  for (const auto& [line, cause] : std::map<std::string, std::string>{
           {"memroy = 1G", "job.conf:2: there is no flag --memroy"},
           {"memory = lots", "job.conf:2: --memory: \"lots\" is not a size"},
           {"memory =", "job.conf:2: memory has no value"},
           {"memory", "job.conf:2: "},
           {"data = e", "job.conf:2: --data: it is given twice"},
           {"[run]", "job.conf:2: expected NAME = VALUE"},
           {"listen = \"7000", "job.conf:2: quotes"},
           {"until-caught-up = maybe", "job.conf:2: a switch takes true"},
           {"config = other", "job.conf:2: a config file cannot name another"},
           {"m\0e\0"s, "save it as UTF-8"},
           {std::string(1 << 20, '#'), "limit of 1 MiB"}}) {
    EXPECT_THAT(error_of([&] { with_config("data = d\r\n" + line); }), HasSubstr(cause));
  }
  EXPECT_THAT(error_with({"--config", scratch / "none"}), HasSubstr("No such file"));
  EXPECT_THAT(error_with({"--config", scratch.path()}), HasSubstr("Is a directory"));
}

TEST_F(FlagsTest, AMistakeOnTheCommandLineNamesItsFlag) {
  for (const auto& [words, cause] : std::map<Words, std::string>{
           {{"--sauce", "x"}, "there is no flag --sauce"},
           {{"stray"}, "\"stray\" follows no flag"},
           {{"--memory", "512"}, "at least 64M"},
           {{"--threads", "0"}, "--threads: \"0\" is not a whole number from 1"},
           {{"--shards", "5000"}, "from 1 to 4096"},
           {{"--start", "yesterday"}, "earliest, latest"},
           {{"--start", "time:2024-01-31T12:00:00"}, "no time zone"},
           {{"--on-error", "dead-letter"}, "dead-letter:ADDRESS"},
           {{"--close-windows"}, "needs --until-caught-up"},
           {{"--listen", "--until-caught-up"}, "--listen: its value is missing"},
           {{"--param", "a=1", "--param", "a=2"}, "a is given twice"},
           {{"--source", "file:x"}, "expected NAME=ADDRESS"},
           {{"--source", "a=words.txt"}, "did you mean file:words.txt?"},
           {{"--source", "a=-"}, "save it and give file:PATH"},
           {{"--source", "a=broker-1:9092/t"}, "no scheme; write kafka://"},
           {{"--source", "a=stdout:"}, "one of file: kafka:"},
           {{"--source", "a=kafka://127.0.0.1:1"}, "names no topic"},
           {{"--sink", "a=stdout"}, "with its colon"},
           {{"--sink", "a=file:"}, "--sink a: the path is missing"},
           {{"--sink", "a=file:x", "--on-error", "dead-letter:file:./x"}, "output of --sink a"}}) {
    EXPECT_THAT(error_with(words), HasSubstr(cause));
  }
  EXPECT_THAT(error_of([] { parse_flags({}); }), HasSubstr("--data DIR"));
}

TEST_F(FlagsTest, ASinkMayNotWriteIntoTheInput) {
  const std::string folder = scratch.path();
  EXPECT_THAT(error_with({"--source", "a=file:" + folder, "--sink", "b=file:" + folder + "/out"}),
              HasSubstr("in the input of source a"));
  EXPECT_THAT(error_with({"--source", "a=file:" + folder, "--sink", "b=file:" + folder + "/x/y"}),
              HasSubstr("in the input of source a"));
}

TEST_F(FlagsTest, APathWithAnUnknownSchemeIsRefused) {
  for (const char* flag : {"--data", "--from-savepoint", "--config", "--kafka-properties",
                           "--token-file", "--tls-ca", "--cluster-credentials"}) {
    const auto parse = [&] { parse_flags({flag, "gs://b/x"}); };
    EXPECT_THAT(error_of(parse), HasSubstr("\"gs:\"")) << flag;
  }
  EXPECT_THAT(error_with({"--sink", "a=file:gs://b/x"}), HasSubstr("\"gs:\""));
  EXPECT_EQ(parse_flags({"--data", "./gs://b"}).engine.data, "./gs://b");
}

TEST_F(FlagsTest, AJobsOwnSchemeIsGivenTheWholeAddress) {
  std::string given;
  Connectors own;
  own.sinks["redis"] = [&](const std::string& address, const SinkOptions& options) {
    given += options.name + " " + address;
    return nullptr;
  };
  const Flags flags = parse_flags({"--data", "d", "--sink", "out=redis://h/3"});
  bind_addresses(flags, own).sinks.at("out")({.name = "out"});
  EXPECT_EQ(given, "out redis://h/3");
  EXPECT_THAT(error_with({"--sink", "out=reddis://u:secret@h"}, own),
              testing::AllOf(HasSubstr("redis: stdout:"), Not(HasSubstr("secret"))));
}

TEST(ShellCommand, QuotesWhatAShellWouldChange) {
  EXPECT_EQ(shell_command({"./job", "a:0@4", "", "it's $HOME", "t?a=1&b", "x://u:secret@h:1/p"}),
            R"(./job a:0@4 '' 'it'\''s $HOME' 't?a=1&b' x://u:PASSWORD@h:1/p)");
}

}  // namespace
}  // namespace tine::detail
