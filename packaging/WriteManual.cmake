# Writes MANUAL from TEMPLATE, with @OPTIONS@ and @COMMANDS@ taken from what `TOOL -h` prints, so that a
# manual cannot fall behind its program.

function(read_help result)
  execute_process(COMMAND ${TOOL} ${ARGN} -h OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "\n${help}" PARENT_SCOPE)
endfunction()

# An indented line is a tag and, after two or more spaces or on the next line, its description.
function(help_to_roff result text)
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REGEX REPLACE "\n          +" "  " text "${text}")
  string(REGEX REPLACE "\n(['.])" "\n\\\\&\\1" text "${text}")
  string(REGEX REPLACE "\n +([^ \n]+( [^ \n]+)*) *" "\n.TP\n\\\\fB\\1\\\\fR\n\\\\&" text "${text}")
  string(REGEX REPLACE "\n\n+" "\n.PP\n" text "${text}")
  string(REGEX REPLACE "^\n|(\n\\.PP)?\n$" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

read_help(help)
string(REGEX MATCH "\n[A-Z][a-z]+:\n +-.*" options "${help}")
string(REGEX REPLACE "^\nOptions:|\nSubcommands:.*" "" options "${options}")
help_to_roff(OPTIONS "${options}")

string(REGEX MATCH "\nSubcommands:.*" listing "${help}")
string(REGEX MATCHALL "\n  [a-z][a-z-]*" commands "${listing}")
list(TRANSFORM commands STRIP)
foreach(command IN LISTS commands)
  read_help(help ${command})
  string(REPLACE "\nUsage:" "\n\nUsage:" help "${help}")
  help_to_roff(section "${help}")
  string(APPEND COMMANDS ".SS ${command}\n${section}\n")
endforeach()
string(STRIP "${COMMANDS}" COMMANDS)

configure_file(${TEMPLATE} ${MANUAL} @ONLY)
file(TOUCH ${MANUAL})
