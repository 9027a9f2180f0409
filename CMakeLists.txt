cmake_minimum_required(VERSION 3.18)
project(headrace VERSION 0.1.0 LANGUAGES C)

option(HEADRACE_SANITIZE "Build with sanitizers" OFF)
set(HEADRACE_SANITIZERS address,undefined CACHE STRING "Which ones, as -fsanitize names them")
option(HEADRACE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE HEADRACE_VERSION="${PROJECT_VERSION}")
# Assertions guard users' data, so they stay on whatever the build type.
add_compile_options(-g -UNDEBUG)
add_compile_options(
    -Wall -Wextra -Wshadow -Wmissing-prototypes -Wstrict-prototypes -Wold-style-definition -Wformat=2 -Wvla
    -Wundef -Wwrite-strings -Wimplicit-fallthrough -Wredundant-decls)
if(HEADRACE_WERROR)
    add_compile_options(-Werror)
endif()

if(HEADRACE_SANITIZE)
    add_compile_options(-O1 -fno-omit-frame-pointer -fsanitize=${HEADRACE_SANITIZERS} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${HEADRACE_SANITIZERS})
else()
    add_compile_options(-O2 -fno-plt)
    # GCC would copy short names with `rep movs`, which takes longer to start than memcpy to finish.
    include(CheckCCompilerFlag)
    check_c_compiler_flag(-mstringop-strategy=libcall HAS_STRINGOP_STRATEGY)
    if(HAS_STRINGOP_STRATEGY)
        add_compile_options(-mstringop-strategy=libcall)
    endif()
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libuv libisal inih jansson libpcre2-8 libssl libcrypto libcurl libfyaml
    libpq sqlite3 expat)
pkg_check_modules(XXHASH REQUIRED libxxhash) # only its header is used
find_library(WSLAY wslay REQUIRED) # it has no pkg-config file
find_library(JQ jq REQUIRED) # nor has this

# Debian 12 ships llhttp only as the sources in node-llhttp.
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp)
if(LLHTTP_FOUND)
    add_library(llhttp ALIAS PkgConfig::LLHTTP)
else()
    add_library(llhttp STATIC /usr/share/llhttp/api.c /usr/share/llhttp/http.c /usr/share/llhttp/llhttp.c)
    target_include_directories(llhttp SYSTEM PUBLIC /usr/share/include/llhttp)
    target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
    target_compile_options(llhttp PRIVATE -w)
endif()

file(GLOB_RECURSE broker_sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM broker_sources ${PROJECT_SOURCE_DIR}/src/cli/main.c)
add_library(broker STATIC ${broker_sources})
target_include_directories(broker PUBLIC src)
target_include_directories(broker SYSTEM PUBLIC ${XXHASH_INCLUDE_DIRS})
target_link_libraries(broker PUBLIC PkgConfig::LIBRARIES llhttp ${WSLAY} ${JQ} Threads::Threads m)

# Files that are served from the binary. `#include <NAME.bytes>` gives the initialiser of an array.
function(read_bytes path result)
    file(READ ${path} digits HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
    set(${result} "${bytes}" PARENT_SCOPE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()

function(embed path)
    get_filename_component(name ${path} NAME)
    read_bytes(${path} bytes)
    file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${name}.bytes CONTENT "${bytes}\n")
endfunction()
target_include_directories(broker PRIVATE ${PROJECT_BINARY_DIR}/embedded)
embed(src/api/messaging/openapi.json)

# The console is web/ and dygraphs, as rows of FILE_ROW(name, bytes...).
find_file(DYGRAPHS dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
read_bytes(${DYGRAPHS} bytes)
set(rows "FILE_ROW(\"dygraph.min.js\", ${bytes})\n")
file(GLOB_RECURSE web_files RELATIVE ${PROJECT_SOURCE_DIR}/web CONFIGURE_DEPENDS
    web/*.html web/*.css web/*.js web/*.svg)
foreach(name ${web_files})
    read_bytes(web/${name} bytes)
    string(APPEND rows "FILE_ROW(\"${name}\", ${bytes})\n")
endforeach()
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/embedded/console.bytes CONTENT "${rows}")

add_executable(headrace src/cli/main.c)
target_link_libraries(headrace PRIVATE broker)
add_subdirectory(packaging)

# Nothing below is built unless it is asked for by name.
enable_testing()
add_subdirectory(tests EXCLUDE_FROM_ALL)
add_subdirectory(bench EXCLUDE_FROM_ALL)
