# Usage: zsh complete.zsh FOLDER LINE
# Types the line and a tab into an interactive zsh that has the folder in its fpath, and prints what the line becomes.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D; mayfly() { print -r -- \"<\"mayfly \$* \">\" }"
zpty -w shell "$2"$'\t'
zpty -r shell output '*<mayfly * >*'
print -r -- ${${output##*<mayfly}%% >*}
