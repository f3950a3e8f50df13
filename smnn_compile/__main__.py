from smnn_compile.cli import main

main()
