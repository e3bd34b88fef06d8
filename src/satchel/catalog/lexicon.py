"""What a ranker cannot learn from a catalog: synonyms, Chinese words, and the shapes of values."""

import re

from satchel.catalog.words import stem, words

# Each group is a thing that tools do or act on, under the names that people give it.
_LINES = """
search find lookup query seek 搜索 查找 查询 检索 搜寻
get fetch retrieve obtain 获取 取得
show display view 显示 查看 展示
create make generate build 创建 生成 新建 制作
add insert append 添加 插入 追加
delete remove erase drop 删除 移除
update edit modify change alter 更新 修改 编辑
write save store 写入 保存 存储
read load 读取 加载
list enumerate 列出 列表
run execute launch start 运行 执行 启动
stop kill terminate halt 停止 终止
cancel abort 取消
copy duplicate clone 复制
move rename 移动 重命名
replace substitute 替换
convert transform 转换
calculate compute math 计算
analyze analyse analysis analytics 分析
summarize summarise summary 总结 摘要
check verify validate 检查 验证
compare diff comparison 比较 对比
recommend suggest recommendation 推荐 建议
predict forecast 预测 预报
buy purchase shop 购买 购物
book reserve reservation 预订
pay payment 支付 付款
send 发送
download 下载
upload 上传
open 打开
close 关闭
click 点击
navigate visit browse 导航 访问
translate translation 翻译
install 安装
deploy 部署
test 测试
debug troubleshoot 调试
commit 提交
merge 合并
branch 分支
review 审查 评论
extract scrape crawl 提取 抓取
file 文件
directory folder dir 目录 文件夹
path 路径
document doc documentation 文档
spreadsheet excel xlsx sheet workbook 表格
presentation slide ppt pptx powerpoint 幻灯片 演示
chart graph plot diagram 图表
image picture photo pic 图片 图像 照片
screenshot 截图
video 视频
audio sound voice speech 音频 语音
music song playlist 音乐 歌曲
movie film cinema 电影
text 文本
article paper publication 文章 论文
news headline 新闻 资讯
trending popular hot 热门 热榜 热搜 热点
website site webpage web 网站 网页
url link 链接 网址
browser 浏览器
email mail inbox 邮件
message msg sms 消息 短信
note memo 笔记
calendar schedule 日历 日程
meeting appointment 会议
task todo 任务 待办
reminder remind alarm 提醒
time 时间
date 日期
user account 用户 账户
repository repo 仓库
issue bug 问题 缺陷
error exception failure 错误 异常
log 日志
code programming 代码
command shell terminal 命令 终端
process 进程
database db sql 数据库
configuration config setting 配置 设置
information info detail 信息 详情
statistics stats 统计
weather temperature rain 天气 气温
map 地图
location place address 位置 地点 地址
route direction 路线
city 城市
travel trip vacation holiday journey 旅行 旅游
flight airline plane fly 航班 机票
train railway 火车 列车
ticket 车票 门票
hotel accommodation lodging 酒店
restaurant dining eat 餐厅
recipe cook dish meal 菜谱 食谱
car vehicle automobile 汽车
taxi cab ride 打车
house home apartment property 房屋
job career employment hire 招聘 职位
stock share equity ticker 股票
price cost 价格
currency money 货币 汇率
crypto cryptocurrency bitcoin 加密
company business 公司
product item 商品 产品
law legal 法律
doctor medical health 医疗 健康
game 游戏
course learn lesson 课程 学习
average mean 平均
latest recent newest 最新
"""
_GROUPS = [line.split() for line in _LINES.strip().split("\n")]
# Chinese is indexed by pairs of characters, and the last pair tells 文件夹 from 文件.
_TERMS = [{stem(words(word)[-1]) for word in group} for group in _GROUPS]
_ENGLISH = {words(word)[-1]: group[0] for group in _GROUPS for word in group if not word.isascii()}

# A request holds a value, where a definition names the value's kind.
_SHAPES = {
    "url": r"https?://|\bwww\.\w",
    "email": r"\w@[\w-]+\.\w",
    "date": r"\b\d{4}[-/.]\d\d?[-/.]\d\d?\b|\b(?:january|february|march|april|june|july|august"
    r"|september|october|november|december|tomorrow|yesterday)\b",
    "time": r"\b\d\d?:\d\d\b|\b\d\d? ?[ap]m\b",
    "year": r"\b(?:1[5-9]|20)\d\d\b",
    "path": r"(?:^|\s)(?:~|\.\.?)?/\w|\b[a-z]:\\",
    "file": r"\w\.(?:txt|md|csv|json|pdf|docx|xlsx|pptx|png|jpg|py|log)\b",
    "currency": r"[$€£¥]|\b(?:usd|eur|gbp|jpy|cny|dollars?|euros?|yen|yuan)\b",
}


def synonyms(term: str) -> list[str]:
    return [other for group in _TERMS if term in group for other in group]


def in_english(text: str) -> list[str]:
    """The English for each Chinese word of the text that is known here."""
    return list(dict.fromkeys(_ENGLISH[word] for word in words(text) if word in _ENGLISH))


def kinds_of_values(query: str) -> list[str]:
    return [kind for kind, shape in _SHAPES.items() if re.search(shape, query, re.IGNORECASE)]
