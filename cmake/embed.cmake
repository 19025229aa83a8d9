# Writes the files of the directory FROM into the C++ source TO, as the VARIABLE that HEADER declares.
file(GLOB names RELATIVE ${FROM} ${FROM}/*)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${FROM}/${name} text)
  string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${TO} "#include \"${HEADER}\"

const std::map<std::string_view, std::string_view> ${VARIABLE}{
${entries}};
")
